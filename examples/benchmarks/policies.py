"""Reviews against one Z3 call for each question, and tuning: on unseen rows, on right policies and at scale."""

import functools
import logging
import operator

import numpy as np
import pandas as pd
import z3
from common import alone, applications, arguments, peak_megabytes, timed

import rulekit
from rulekit import Condition, Rule, RuleSet
from rulekit.formats import round_to_digits
from rulekit.helpers import Call, Cell, Derived, Either, any_of

THEN = Condition("action", "is present")
ASKED = 60  # of each policy's questions go to Z3. Its time for all follows from those
COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
TEXTS = list("abcdefgh")


def policy_of(ifs, actions, default, **fields):
    rules = RuleSet.from_rules(Rule(each, THEN) for each in ifs)
    return rulekit.Policy(
        rules.with_attributes({"id": [f"R{at}" for at in range(len(ifs))]}), actions, default, **fields
    )


def generated_policy(rules, seed):
    """On 14 numbers and 6 texts. One condition in eight is a ratio, and one in eight an OR."""
    rng = np.random.default_rng(seed)

    def condition(place):
        if place >= 14:
            return Condition(f"t{place}", "in", rng.choice(TEXTS, rng.integers(1, 4), False).tolist())
        return Condition(
            f"x{place}", rng.choice(list(COMPARE)).item(), int(rng.integers(1, 20)) * 5, rng.random() < 0.1
        )

    def test(place):
        match rng.integers(8):
            case 0:
                ratio = Derived(Call("/", (Cell(f"x{place % 4}"), Cell(f"x{place % 4 + 1}"))))
                return [Condition(ratio, rng.choice(["<", ">"]).item(), rng.choice([0.5, 0.8, 1, 1.5, 2]).item())]
            case 1:
                return any_of([[condition(place)], [condition((place + 7) % 20)]])
        return [condition(place)]

    ifs = [[each for place in rng.choice(20, rng.integers(3, 6), False) for each in test(place)] for _ in range(rules)]
    return policy_of(ifs, rng.choice(["DECLINE", "REFER", "APPROVE"], rules).tolist(), "APPROVE")


def generated_table(lines, seed):
    """A unique table that tiles six declared ranges, but for a few lines that are missing and a few that overlap."""
    rng, boxes = np.random.default_rng(seed), [np.array([[0, 1000]] * 6)]
    while len(boxes) < lines + 10:
        box = boxes.pop(0)
        side = int((np.diff(box).ravel() * rng.random(6)).argmax())
        low, high = box.copy(), box.copy()
        low[side, 1] = high[side, 0] = rng.integers(box[side, 0] + 1, box[side, 1])
        boxes += [low, high]
    boxes = [boxes[at] for at in rng.permutation(len(boxes))[:lines]]
    for box in boxes[:10]:
        box[0, 1] += 5
    ifs = [
        [
            Condition(f"x{at}", op, int(end))
            for at, ends in enumerate(box)
            for op, end in zip((">=", "<"), ends, strict=True)
        ]
        for box in boxes
    ]
    declared = [f"0 <= x{at} < 1000" for at in range(6)]
    return policy_of(ifs, rng.choice(list("ABCDE"), lines).tolist(), None, hit="unique", declared=declared)


@functools.cache
def in_z3(condition):
    name = condition.column
    if isinstance(condition.truth, Either):
        return z3.Or([z3.And(list(map(in_z3, way))) for way in condition.truth.ways])
    cell, is_missing = z3.Real(name), z3.Bool(f"{name} is missing")
    if isinstance(name, Derived):
        top, bottom = (each.name for each in name.formula.arguments)
        cell = z3.Real(top) / z3.Real(bottom)
        is_missing = z3.Or(z3.Bool(f"{top} is missing"), z3.Bool(f"{bottom} is missing"), z3.Real(bottom) == 0)
    if condition.op in COMPARE:
        return z3.If(is_missing, condition.or_missing, COMPARE[condition.op](cell, condition.value))
    return z3.If(is_missing, condition.or_missing, z3.Or([cell == TEXTS.index(each) for each in condition.values]))


def z3_seconds(policy, review, seed):
    """For all questions about single rules, with a new solver for each. Building the terms is not timed."""
    ifs, actions = [rule.conditions for rule in policy], policy.line_actions
    fits = [z3.And(list(map(in_z3, each))) for each in ifs]
    fails, declared = list(map(z3.Not, fits)), [in_z3(each) for way in policy.promises.declared for each in way]
    found = {(each["rule"], each["kind"], each.get("condition")) for each in review.findings}
    idle = {rule for rule, kind, _ in found if kind in ("impossible", "shadowed", "redundant")}
    questions = [(at, kind, None) for at in range(len(ifs)) for kind in ("impossible", "shadowed", "redundant")]
    questions += [(at, "needless", each) for at, own in enumerate(ifs) if policy.ids[at] not in idle for each in own]
    seconds = []
    for place in np.random.default_rng(seed).choice(len(questions), ASKED, False):
        at, kind, condition = questions[place]
        claims = [*declared, *(in_z3(each) for each in ifs[at] if each != condition)]
        claims += [] if kind == "impossible" else fails[:at]
        if kind in ("redundant", "needless"):
            differs = z3.BoolVal(actions[-1] != actions[at])
            for below in range(len(ifs) - 1, at, -1):
                differs = z3.If(fits[below], actions[below] != actions[at], differs)
            claims += [differs] if condition is None else [differs, fails[at]]
        solver, whole = z3.Solver(), z3.And(claims)
        answer, time = timed(functools.partial(solver.check, whole))
        seconds.append(time)
        if policy.ids[at] not in idle and policy.promises.hit == "first":
            assert (answer == z3.unsat) == ((policy.ids[at], kind, condition and str(condition)) in found)
    return len(questions), np.mean(seconds) * len(questions)


def reviews(seed):
    print("policy                  findings  undecided  review  questions  z3       ratio  compare  simplify")
    file, simplify = (rulekit.Registry.discover().find(name).component for name in ("file", "simplify"))
    for name, policy in (
        ("1,000 rules", generated_policy(1000, seed)),
        ("10,000 lines", generated_table(10_000, seed)),
    ):
        review, seconds = timed(functools.partial(rulekit.review, policy))
        undecided = sum(each["kind"] == "undecided" for each in review.findings)
        questions, peer = z3_seconds(policy, review, seed)
        row = pd.DataFrame([{name: TEXTS[0] if name[0] == "t" else 1 for name in policy.tested}] * 2)
        row.iloc[1] = [TEXTS[1] if name[0] == "t" else 2 for name in row]
        run, shortening = timed(functools.partial(rulekit.Chain(file(rules=policy), simplify()).run, row, quiet=True))
        proof, comparing = timed(functools.partial(rulekit.compare, policy, run.rules))
        assert proof.equivalent
        print(
            f"{name:22}{len(review.findings):10}{undecided:11}{seconds:8.2f}{questions:11}{peer:9.0f}"
            f"{peer / seconds:7.0f}{comparing:9.2f}{shortening:10.2f} s, to {len(run.rules)} rules"
        )


def tuned(policy, rows, target, **options):
    tune = rulekit.Registry.discover().find("tune").component(policy=policy, flag="DECLINE", **options)
    return rulekit.Chain(selectors=tune).run(rows, target, quiet=True)


def drawn_policy(frame, target, rules, seed):
    """Three overrides, and narrow rules that each looked good on a few hundred rows."""
    table, rng = rulekit.Table(frame.head(20_000), target), np.random.default_rng(seed)
    is_positive, columns = table.labels == table.positive_index(), list(map(table.column, table.features))
    ifs, actions = [], ["APPROVE"] * 3 + ["DECLINE"] * (rules - 3)

    def condition(column):
        cell = column.decode(rng.choice(column.data[~column.missing]))
        if not column.is_ordered:
            return Condition(column.name, "==", cell)
        return Condition(
            column.name, rng.choice(["<=", ">"]).item(), round_to_digits(cell, 2) if column.kind == "number" else cell
        )

    while len(ifs) < rules:
        conditions = [condition(columns[at]) for at in rng.choice(len(columns), rng.integers(2, 4), False)]
        fits = np.all([table.column(each.column).test(each) for each in conditions], axis=0)
        seen = rng.choice(len(table), 400, False)
        if 0.12 < fits.mean() * rules < 0.8 and fits[seen].sum() >= 3:
            lift = is_positive[seen][fits[seen]].mean() / is_positive.mean()
            ifs += [conditions] if (lift > 1.5 if actions[len(ifs)] == "DECLINE" else lift < 0.4) else []
    return policy_of(ifs, actions, "APPROVE")


def on_unseen_rows(title, cases):
    """Each policy is tuned on the even rows, and tested on the odd ones."""
    logging.disable(logging.WARNING)  # of test cells beyond the training range
    lines = {}
    for name, frame, policy in cases:
        target, figures = frame.columns[-1], {}
        training, test = frame.iloc[::2], frame.iloc[1::2]
        for edits in (0, 5, 10):
            run, figures[f"seconds {edits}"] = timed(
                functools.partial(tuned, policy, training, target, max_edits=edits)
            )
            flags = run.rules.predict(test, unfamiliar="allow") == "DECLINE"
            figures[f"recall {edits}"] = 100 * flags[(test[target] == run.rules.positive).to_numpy()].mean()
            figures[f"volume {edits}"] = 100 * flags.mean()
            before, after = run.stages[-1].facts["figures"]
            assert after["rate"] <= before["rate"]
        lines[name] = figures
    table = pd.DataFrame(lines).T
    table.loc["mean"] = table.mean()
    print(title, table.drop(columns="seconds 0").round(1).to_string(), sep="\n")


def tuning(data, seed):
    frames = {
        path.stem: pd.read_csv(path, keep_default_na=False, na_values=[""])
        for path in sorted(data.glob("suite/risk/*.csv"))
    }
    given = [(name, frame, path) for name, frame in frames.items() if (path := data / f"policies/{name}.csv").exists()]
    on_unseen_rows("The policies of the data folder", given)
    frames = {name: frame.sample(frac=1, random_state=seed) for name, frame in frames.items()}
    frames["applications"] = applications(10_000, seed).drop(columns=["id", "applied"])
    on_unseen_rows(
        "Fresh policies",
        [(name, each, drawn_policy(each, each.columns[-1], 40, seed)) for name, each in frames.items()],
    )


def right_policies(seed):
    """Rows of which those that the policy flags are the riskier, by much, by little or gradually, or not at all."""
    ifs = [[Condition("x0", ">", 80)], [Condition("t", "==", "a"), Condition("x1", ">", 60)], [Condition("x2", "<", 5)]]
    policy, edited = policy_of(ifs, ["DECLINE"] * 3, "APPROVE"), {}
    for name, rates in {"sharp": (0.7, 0.08), "weak": (0.3, 0.15), "gradual": None, "none": (0.2, 0.2)}.items():
        edited[name] = 0
        for run in range(40):
            rng = np.random.default_rng([seed, run])
            rows = int(rng.choice([1000, 3000]))
            frame = pd.DataFrame({f"x{at}": rng.uniform(0, 100, rows).round(1) for at in range(6)})
            frame["t"] = rng.choice(TEXTS, rows)
            is_flagged = policy.predict(frame) == "DECLINE"
            risks = np.where(is_flagged, *rates or (0.3 + frame["x3"] / 250, frame["x0"].clip(upper=80) * 0.3 / 80))
            frame["y"] = np.where(rng.random(rows) < risks, "yes", "no")
            edited[name] += bool(tuned(policy, frame, "y").stages[-1].facts["edits"])
    print("Of 40 runs on a policy that is right, those with any edit:", edited)


def _tuning_large(seed):
    frame = applications(1_000_000, seed).drop(columns=["id", "applied"])
    policy = drawn_policy(frame, "bad", 100, seed)
    tuned(policy, frame.head(60_000), "bad", max_edits=1)  # to load the kernels
    run, seconds = timed(lambda: tuned(policy, frame, "bad", max_edits=10))
    before, after = (f"{each['recall']:.1%}" for each in run.stages[-1].facts["figures"])
    return f"tune: {seconds:.1f} s, {peak_megabytes():.0f} MB, recall {before} to {after}"


def _boosting_large(seed, takes_codes):
    import xgboost

    frame = applications(1_000_000, seed).drop(columns=["id", "applied"])
    is_bad = frame.pop("bad") == "yes"
    for name in frame.select_dtypes(exclude="number"):
        texts = frame[name].astype("category")
        frame[name] = texts.cat.codes if takes_codes else texts
    _, seconds = timed(lambda: xgboost.XGBClassifier(enable_categorical=True).fit(frame, is_bad))
    return f"XGBoost, texts as {'codes' if takes_codes else 'categories'}: {seconds:.1f} s, {peak_megabytes():.0f} MB"


def scale(seed):
    print("100 rules on 1,000,000 rows, 10 edits", alone(_tuning_large, seed), sep="\n")
    for takes_codes in (True, False):
        print(alone(_boosting_large, seed, takes_codes))


if __name__ == "__main__":
    given = arguments(
        __doc__, only={"choices": ["reviews", "tuning", "right", "scale"]}, seed={"type": int, "default": 0}
    )
    parts = {
        "reviews": reviews,
        "tuning": functools.partial(tuning, given.data),
        "right": right_policies,
        "scale": scale,
    }
    for part in [given.only] if given.only else parts:
        parts[part](given.seed)
