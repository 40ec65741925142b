/** What a detector's expressions come to, for an editor. It goes as far as it can, whatever errors the spec has. */
import { sumOf } from "../../base/lists.js";
import * as ir from "../../graph/ir/index.js";
import { Report } from "../syntax/diagnostics.js";
import type { Expression, Source } from "../syntax/tree.js";
import { fieldNames } from "./access.js";
import { trainingRoot, weightsOfOutput } from "./examine.js";
import { bindingsIn, type FlatDetector } from "./flatten.js";
import { Instance } from "./instance.js";
import type { Modules } from "./modules.js";
import { receptiveFields } from "./receptive-field.js";
import { valuesWithin, type Root } from "./run.js";
import type { Value } from "./values.js";
import { isWithin, weightsOf } from "./weights.js";

type Observed = Map<Expression, Value[]>;

export class Inspection {
  private readonly inDeployment: Observed = new Map();
  private readonly inTraining: Observed = new Map();
  private readonly deployed: Instance;
  /** Those that the output or a loss reads; and all that were made, for a layer that is not yet wired in. */
  private readonly weights: readonly [used: ir.Variable[], made: ir.Variable[]];
  private readonly fields: ReadonlyMap<ir.Tensor, number | undefined>;

  /** Only the expressions of `source` are kept. */
  constructor(detector: FlatDetector, modules: Modules, source: Source) {
    const instantiate = (root: Root, observed: Observed) => {
      const observe = (node: Expression, value: Value) => {
        if (node.span.source === source && !observed.get(node)?.push(value)) observed.set(node, [value]);
      };
      return new Instance(detector, modules, { ...root, observe }, new Report());
    };
    this.deployed = instantiate({ batch: 1 }, this.inDeployment);
    const output = this.deployed.output();
    this.deployed.forceEverything(bindingsIn(detector.top).filter(({ path }) => !path.startsWith("train.")));
    const trained =
      detector.top.members.has("train") && instantiate(trainingRoot(this.deployed.plan()), this.inTraining);
    const losses = trained ? Object.values(trained.losses()) : [];
    if (trained) trained.forceEverything();

    const made = [this.deployed, trained || this.deployed].flatMap(({ run }) => [...run.variables.values()]);
    this.weights = [output ? [...weightsOfOutput(output), ...weightsOf(losses)] : [], weightsOf(made)];

    const results = this.deployed.run.applied.map(({ result }) => result);
    const values = [...results, ...this.inDeployment.values(), ...this.inTraining.values()].flat();
    const maps = valuesWithin(values, (part) => part.known).flatMap((value) =>
      value.kind === "map" ? value.tensor : [],
    );
    this.fields = new Map(receptiveFields(maps).map((side, index) => [maps[index] as ir.Tensor, side]));
  }

  /** One for each time that it was evaluated: at the input's size, or else at the training window's. */
  valuesOf(node: Expression): readonly Value[] {
    return this.inDeployment.get(node) ?? this.inTraining.get(node) ?? [];
  }

  /** What one of the detector's own layers gave, each time that it was applied. */
  resultsOf(path: string): Value[] {
    return this.deployed.run.applied.filter(({ owner }) => owner === path).map(({ result }) => result);
  }

  parametersIn(path: string): number {
    const [used = 0, made = 0] = this.weights.map((weights) => {
      const own = new Map(weights.filter(({ name }) => isWithin(name, path)).map((weight) => [weight.name, weight]));
      return sumOf([...own.values()], ({ shape }) => ir.elementCount(shape));
    });
    return used || made;
  }

  receptiveFieldOf(map: ir.Tensor): number | undefined {
    return this.fields.get(map);
  }

  fieldNamesOf(value: Value): string[] {
    return fieldNames(value, this.deployed.siteOf(""));
  }
}
