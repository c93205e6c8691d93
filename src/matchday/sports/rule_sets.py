"""Rule sets from TOML: the shipped ones by name, an operator's own by path or as text."""

from functools import cache
from pathlib import Path

import msgspec

from matchday.engine.errors import Invalid, NotFound, TooLarge
from matchday.engine.rules import RuleSet
from matchday.sports import cricket
from matchday.sports.files import MEGABYTE, explain, parse_toml, read_text

SHIPPED = Path(__file__).with_name("rules")
MAX_MEGABYTES = 1


def shipped_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


@cache
def shipped_rule_set(name: str) -> RuleSet:
    """Safe with a name from the network: it is looked up, and never used as a path until found."""
    if name not in (names := shipped_names()):
        raise NotFound(
            "rule_set_not_found",
            f"There is no rule set {name!r}. The shipped ones are {', '.join(names)}.",
        )
    return parse_rule_set((SHIPPED / f"{name}.toml").read_text(encoding="utf-8"))


def load_rule_set(name_or_path: str) -> RuleSet:
    """For the command line only, since it reads whatever file it is given."""
    path = Path(name_or_path)
    is_path = path.suffix or path.name != name_or_path or path.is_file()
    if name_or_path in shipped_names() or not is_path:
        return shipped_rule_set(name_or_path)
    return parse_rule_set(read_text(path, MAX_MEGABYTES), f"The rule set {path}")


def parse_rule_set(toml_text: str, source: str = "The rule set") -> RuleSet:
    if len(toml_text) > MAX_MEGABYTES * MEGABYTE:
        raise TooLarge("rule_set_too_large", f"{source} is over the limit of {MAX_MEGABYTES} MB.")
    try:
        document = parse_toml(toml_text)
    except ValueError as error:
        raise Invalid("rule_set_invalid", f"{source} is not valid TOML: {error}.") from None
    try:
        rule_set = msgspec.convert(document, RuleSet)
        _check_stats(rule_set)
    except (ValueError, msgspec.ValidationError, Invalid) as error:
        raise Invalid("rule_set_invalid", f"{source} has a mistake: {explain(error)}.") from None
    except ArithmeticError:
        raise Invalid("rule_set_invalid", f"{source} has nan where a number belongs.") from None
    return rule_set


def _check_stats(rule_set: RuleSet) -> None:
    if rule_set.scoring.stats:
        return
    if rule_set.sport != "cricket":
        raise ValueError(
            f"[scoring] needs a list of `stats`, as the sport is {rule_set.sport!r}, not 'cricket'"
        )
    rule_set.scoring.check_stats(cricket.STATS)
