from torchvision.models.resnet import Bottleneck, ResNet


class Backbone(ResNet):
    """torchvision's ResNet or ResNeXt with no classifier. It gives the maps C2 to C5."""

    def __init__(self, layers, **grouping):
        super().__init__(Bottleneck, layers, **grouping)
        del self.fc

    def forward(self, x):
        c2 = self.layer1(self.maxpool(self.relu(self.bn1(self.conv1(x)))))
        c3 = self.layer2(c2)
        c4 = self.layer3(c3)
        return c2, c3, c4, self.layer4(c4)
