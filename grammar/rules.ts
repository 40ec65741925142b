/** The grammar of `.suav`, which is LL(2). docs/language.md gives it in EBNF. */
import type { CstNode, IToken, ParserMethod, TokenType } from "chevrotain";
import { CstParser, tokenLabel } from "./chevrotain.js";
import { keyword, Name, Numeral, sign, Size, Text, vocabulary } from "./tokens.js";

type Rule = ParserMethod<[], CstNode>;

export class NestedTooDeeply extends Error {
  constructor(readonly token: IToken) {
    super("nested too deeply");
  }
}

const A_VALUE = "a value";

/** An error's message is only what was expected; the caller words the rest. */
export class SpecParser extends CstParser {
  private depth = 0;

  constructor(private readonly deepest: number) {
    super(vocabulary, {
      maxLookahead: 2,
      nodeLocationTracking: "onlyOffset",
      errorMessageProvider: {
        buildMismatchTokenMessage: ({ expected }) => tokenLabel(expected),
        buildNotAllInputParsedMessage: ({ ruleName }) =>
          ruleName === "file" ? "`def`, `block` or `detector`" : "the value to end",
        buildNoViableAltMessage: ({ customUserDescription }) => customUserDescription ?? A_VALUE,
        buildEarlyExitMessage: () => A_VALUE,
      },
    });
    this.performSelfAnalysis();
  }

  /** For rules that can contain themselves, which would otherwise overflow the stack. */
  private nestingRule(name: string, body: () => void): Rule {
    return this.RULE(name, () => {
      try {
        if (++this.depth > this.deepest) throw new NestedTooDeeply(this.LA(1));
        body();
      } finally {
        this.depth--;
      }
    });
  }

  private oneOf(tokens: readonly TokenType[]): void {
    this.or(
      9,
      tokens.map((token) => ({ ALT: () => this.consume(9, token) })),
    );
  }

  private chainRule(name: string, operand: () => Rule, operators: readonly TokenType[]): Rule {
    return this.RULE(name, () => {
      this.SUBRULE(operand());
      this.MANY(() => {
        this.oneOf(operators);
        this.SUBRULE2(operand());
      });
    });
  }

  /** What follows a first item: more of them, a last comma, and the closing bracket. */
  private moreItems(item: Rule, close: TokenType): void {
    this.MANY9({
      GATE: () => this.LA(2).tokenType !== close,
      DEF: () => {
        this.CONSUME8(sign[","]);
        this.SUBRULE9(item);
      },
    });
    this.OPTION9(() => this.CONSUME9(sign[","]));
  }

  private bracketed(open: TokenType, item: Rule, close: TokenType): void {
    this.CONSUME(open);
    this.OPTION8(() => {
      this.SUBRULE8(item);
      this.moreItems(item, close);
    });
    this.CONSUME(close);
  }

  readonly file: Rule = this.RULE("file", () => {
    this.MANY(() => this.SUBRULE(this.importLine));
    this.MANY2(() => this.SUBRULE(this.declaration));
  });

  /** The text of one `--set`. */
  readonly assignment: Rule = this.RULE("assignment", () => {
    this.AT_LEAST_ONE_SEP({ SEP: sign["."], DEF: () => this.CONSUME(Name) });
    this.CONSUME(sign["="]);
    this.SUBRULE(this.expression);
  });

  /** Whatever can follow a broken statement. It serves only to find further errors. */
  readonly remainder: Rule = this.RULE("remainder", () => {
    this.MANY(() => {
      this.OR([
        { ALT: () => this.SUBRULE(this.importLine) },
        { ALT: () => this.SUBRULE(this.declaration) },
        { ALT: () => this.SUBRULE(this.member) },
        { ALT: () => this.SUBRULE(this.result) },
        { ALT: () => this.CONSUME(sign["}"]) },
      ]);
    });
  });

  private readonly importLine: Rule = this.RULE("importLine", () => {
    this.CONSUME(keyword.from);
    this.CONSUME(Text);
    this.CONSUME(keyword.import);
    this.CONSUME(Name);
    this.MANY(() => {
      this.CONSUME(sign[","]);
      this.CONSUME2(Name);
    });
  });

  private readonly declaration: Rule = this.RULE("declaration", () => {
    this.OR(
      [this.definition, this.blockDeclaration, this.detectorDeclaration].map((rule) => ({
        ALT: () => this.SUBRULE(rule),
      })),
    );
  });

  private readonly definition: Rule = this.RULE("definition", () => {
    this.CONSUME(keyword.def);
    this.CONSUME(Name);
    this.SUBRULE(this.parameters);
    this.CONSUME(sign["="]);
    this.SUBRULE(this.expression);
  });

  private readonly blockDeclaration: Rule = this.RULE("blockDeclaration", () => {
    this.CONSUME(keyword.block);
    this.CONSUME(Name);
    this.SUBRULE(this.parameters);
    this.CONSUME(keyword.on);
    this.SUBRULE2(this.parameters);
    this.CONSUME(sign["{"]);
    this.MANY(() => this.SUBRULE(this.statement));
    this.SUBRULE(this.result);
    this.CONSUME(sign["}"]);
  });

  private readonly result: Rule = this.RULE("result", () => {
    this.CONSUME(keyword.return);
    this.SUBRULE(this.expression);
  });

  private readonly detectorDeclaration: Rule = this.RULE("detectorDeclaration", () => {
    this.CONSUME(keyword.detector);
    this.CONSUME(Name);
    this.OPTION(() => {
      this.CONSUME(keyword.extends);
      this.CONSUME2(Name);
    });
    this.SUBRULE(this.members);
  });

  private readonly parameters: Rule = this.RULE("parameters", () => {
    this.bracketed(sign["("], this.parameter, sign[")"]);
  });

  private readonly parameter: Rule = this.RULE("parameter", () => {
    this.CONSUME(Name);
    this.CONSUME(sign[":"]);
    this.SUBRULE(this.type);
    this.OPTION(() => {
      this.CONSUME(sign["="]);
      this.SUBRULE(this.expression);
    });
  });

  private readonly type: Rule = this.nestingRule("type", () => {
    const listType = () => {
      this.CONSUME(sign["["]);
      this.SUBRULE(this.type);
      this.CONSUME(sign["]"]);
    };
    this.OR({ DEF: [{ ALT: () => this.CONSUME(Name) }, { ALT: listType }], ERR_MSG: "a type" });
  });

  private readonly members: Rule = this.nestingRule("members", () => {
    this.CONSUME(sign["{"]);
    this.MANY(() => this.SUBRULE(this.member));
    this.CONSUME(sign["}"]);
  });

  private readonly member: Rule = this.RULE("member", () => {
    const override = () => {
      this.CONSUME(keyword.override);
      this.SUBRULE(this.assignment);
    };
    const section = () => {
      this.CONSUME(Name);
      this.SUBRULE(this.members);
    };
    this.OR({
      DEF: [{ ALT: override }, { ALT: section }, { ALT: () => this.SUBRULE(this.statement) }],
      ERR_MSG: "`name = value`",
    });
  });

  private readonly statement: Rule = this.RULE("statement", () => {
    const binding = () => {
      this.CONSUME(Name);
      this.CONSUME(sign["="]);
      this.SUBRULE(this.expression);
    };
    const requirement = () => {
      this.CONSUME(keyword.require);
      this.SUBRULE2(this.expression);
      this.CONSUME(sign[","]);
      this.CONSUME(Text);
    };
    this.OR([{ ALT: binding }, { ALT: requirement }]);
  });

  private readonly expression: Rule = this.nestingRule("expression", () => {
    this.OR([{ ALT: () => this.SUBRULE(this.choice) }, { ALT: () => this.SUBRULE(this.pipe) }]);
  });

  private readonly choice: Rule = this.RULE("choice", () => {
    [keyword.if, keyword.then, keyword.else].forEach((word, index) => {
      this.CONSUME(word);
      this.subrule(index, this.expression);
    });
  });

  private readonly pipe: Rule = this.RULE("pipe", () => {
    this.SUBRULE(this.either);
    this.MANY(() => {
      this.CONSUME(sign["->"]);
      this.SUBRULE(this.postfix);
    });
  });

  private readonly either: Rule = this.chainRule("either", () => this.both, [keyword.or]);
  private readonly both: Rule = this.chainRule("both", () => this.comparison, [keyword.and]);

  private readonly comparison: Rule = this.RULE("comparison", () => {
    const compared = () => {
      this.SUBRULE(this.sum);
      this.OPTION(() => {
        this.oneOf([sign["=="], sign["!="], sign["<"], sign["<="], sign[">"], sign[">="]]);
        this.SUBRULE2(this.sum);
      });
    };
    this.OR([{ ALT: () => this.SUBRULE(this.denial) }, { ALT: compared }]);
  });

  private readonly denial: Rule = this.nestingRule("denial", () => {
    this.CONSUME(keyword.not);
    this.SUBRULE(this.comparison);
  });

  private readonly sum: Rule = this.chainRule("sum", () => this.product, [sign["+"], sign["-"]]);
  private readonly product: Rule = this.chainRule("product", () => this.unary, [sign["*"], sign["/"]]);

  private readonly unary: Rule = this.RULE("unary", () => {
    this.OR([{ ALT: () => this.SUBRULE(this.negation) }, { ALT: () => this.SUBRULE(this.postfix) }]);
  });

  private readonly negation: Rule = this.nestingRule("negation", () => {
    this.CONSUME(sign["-"]);
    this.SUBRULE(this.unary);
  });

  private readonly postfix: Rule = this.RULE("postfix", () => {
    this.SUBRULE(this.atom);
    this.MANY(() => {
      this.OR([this.field, this.index, this.call].map((rule) => ({ ALT: () => this.SUBRULE(rule) })));
    });
  });

  private readonly field: Rule = this.RULE("field", () => {
    this.CONSUME(sign["."]);
    this.CONSUME(Name);
  });

  private readonly index: Rule = this.enclosingRule("index", sign["["], sign["]"]);
  private readonly group: Rule = this.enclosingRule("group", sign["("], sign[")"]);

  private enclosingRule(name: string, open: TokenType, close: TokenType): Rule {
    return this.RULE(name, () => {
      this.CONSUME(open);
      this.SUBRULE(this.expression);
      this.CONSUME(close);
    });
  }

  private readonly call: Rule = this.RULE("call", () => {
    this.bracketed(sign["("], this.argument, sign[")"]);
  });

  private readonly argument: Rule = this.RULE("argument", () => {
    this.OPTION(() => {
      this.CONSUME(Name);
      this.CONSUME(sign[":"]);
    });
    this.SUBRULE(this.expression);
  });

  private readonly atom: Rule = this.RULE("atom", () => {
    this.OR([
      ...[Size, Text, keyword.true, keyword.false, Name].map((token) => ({ ALT: () => this.CONSUME(token) })),
      ...[this.quantity, this.group, this.list, this.record].map((rule) => ({ ALT: () => this.SUBRULE(rule) })),
    ]);
  });

  /** The units are not reserved: `steps = 3` on the next line is a binding. */
  private readonly quantity: Rule = this.RULE("quantity", () => {
    this.CONSUME(Numeral);
    this.OPTION({
      GATE: () => ["steps", "epochs"].includes(this.LA(1).image) && !["=", "{"].includes(this.LA(2).image),
      DEF: () => this.CONSUME(Name),
    });
  });

  private readonly list: Rule = this.RULE("list", () => {
    const loop = () => {
      this.CONSUME(keyword.for);
      this.CONSUME(Name);
      this.CONSUME(keyword.in);
      this.SUBRULE2(this.expression);
    };
    this.CONSUME(sign["["]);
    this.OPTION(() => {
      this.SUBRULE(this.expression);
      this.OR([{ ALT: loop }, { ALT: () => this.moreItems(this.expression, sign["]"]) }]);
    });
    this.CONSUME(sign["]"]);
  });

  private readonly record: Rule = this.RULE("record", () => {
    this.CONSUME(sign["{"]);
    this.SUBRULE(this.entry);
    this.moreItems(this.entry, sign["}"]);
    this.CONSUME(sign["}"]);
  });

  private readonly entry: Rule = this.RULE("entry", () => {
    this.CONSUME(Name);
    this.CONSUME(sign[":"]);
    this.SUBRULE(this.expression);
  });
}
