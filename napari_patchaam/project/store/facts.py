"""Changing and merging what the user has said of cases: covariates, notes and exclusions."""

from collections import Counter
from collections.abc import Container, Mapping

from napari_patchaam.formats.files.text import folded, is_number, number
from napari_patchaam.formats.storage.project_file import CaseFacts, Study

from .case import digest_of

NO_FACTS = CaseFacts()

Field = tuple[str, ...]
NOTE: Field = ("note",)
EXCLUSION: Field = ("exclusion",)
Values = Mapping[Field, str]
"""An empty text is no value."""


def covariate(name: str) -> Field:
    return "covariate", name


def group_names(study: Study, by: str | None) -> dict[str, str]:
    """The commonest spelling of each value of a covariate. "Mild" and "mild." are one group, as are 1 and 1.0."""
    counts = Counter(facts.covariates[by] for facts in study.cases.values() if by in facts.covariates)
    names: dict[str | float, str] = {}
    return {value: names.setdefault(_meaning(value), value) for value, _ in counts.most_common()}


def _meaning(value: str) -> str | float:
    text = folded(value).rstrip(".")
    return number(text) if is_number(text) else text


def with_covariates(study: Study, names: list[str]) -> Study:
    return study.model_copy(update={"covariates": tuple(dict.fromkeys([*study.covariates, *names]))})


def with_values(study: Study, changes: Mapping[str, Values]) -> Study:
    """`changes` are by case. Fields that they do not name stay as they are."""
    cases = dict(study.cases)
    for case, values in changes.items():
        facts = cases.get(case, NO_FACTS)
        before = _values(facts)
        if changed := [field for field, value in values.items() if value != before.get(field, "")]:
            replaced = [digest_of(field, before[field]) for field in changed if field in before]
            cases[case] = _facts(before | dict(values), [*facts.earlier, *replaced])
    return study.model_copy(update={"cases": cases})


def without_covariate(study: Study, name: str) -> Study:
    cleared = with_values(study, {case: {covariate(name): ""} for case in study.cases})
    return cleared.model_copy(update={"covariates": tuple(each for each in study.covariates if each != name)})


def without_case(study: Study, cases: Container[str]) -> list[str]:
    """The ids of which something is said, but that are not among the `cases`."""
    return [case for case, facts in study.cases.items() if case not in cases and _values(facts)]


def following(study: Study, renames: Mapping[str, str]) -> Study:
    """After images were renamed; `renames` maps the old ids of their cases to the new."""
    if not renames:
        return study
    cases = {case: facts for case, facts in study.cases.items() if case not in renames}
    for old, new in renames.items():
        if old in study.cases:
            cases[new] = _merged_facts(study.cases[old], cases.get(new, NO_FACTS), f"the earlier {new}")[0]
    return study.model_copy(update={"cases": cases})


def merged(ours: Study, theirs: Study) -> tuple[Study, list[str]]:
    """With a copy's facts taken in. Also returns the cases for which the two give a covariate different values."""
    cases, disputed = dict(ours.cases), []
    for case, facts in theirs.cases.items():
        cases[case], differs = _merged_facts(cases.get(case, NO_FACTS), facts, "a merged copy")
        if differs:
            disputed.append(case)
    used = {name for facts in cases.values() for name in facts.covariates}
    names = dict.fromkeys([*ours.covariates, *(name for name in theirs.covariates if name in used)])
    return Study(covariates=tuple(names), cases=cases), disputed


def _merged_facts(ours: CaseFacts, theirs: CaseFacts, source: str) -> tuple[CaseFacts, bool]:
    """A value gives way to one that has replaced it. Rival texts are joined; a rival covariate goes into the note."""
    if theirs in (ours, NO_FACTS):
        return ours, False
    values, others = _values(ours), _values(theirs)
    only_we_replaced = set(ours.earlier).difference(theirs.earlier)
    only_they_replaced = set(theirs.earlier).difference(ours.earlier)
    earlier, remarks = [*ours.earlier, *theirs.earlier], []
    for field in values | others:
        own, other = values.get(field, ""), others.get(field, "")
        own_digest, other_digest = digest_of(field, own), digest_of(field, other)
        if own == other or other_digest in only_we_replaced:
            continue
        if not own or own_digest in only_they_replaced:
            values[field] = other
        elif other and field in (NOTE, EXCLUSION):
            values[field] = f"{own}; {other}"
            earlier += [own_digest, other_digest]
        elif other:
            remarks.append(f"{field[1]} is “{other}” in {source}")
            earlier.append(other_digest)
    if remarks and NOTE in values:
        earlier.append(digest_of(NOTE, values[NOTE]))
    values[NOTE] = "; ".join(filter(None, [values.get(NOTE), *remarks]))
    return _facts(values, earlier), bool(remarks)


def _values(facts: CaseFacts) -> dict[Field, str]:
    values = {covariate(name): value for name, value in facts.covariates.items()}
    values |= {NOTE: facts.note, EXCLUSION: facts.exclusion}
    return {field: value for field, value in values.items() if value}


def _facts(values: Values, earlier: list[str]) -> CaseFacts:
    return CaseFacts(
        covariates={name: value for field, value in values.items() for name in field[1:] if value},
        note=values.get(NOTE, ""),
        exclusion=values.get(EXCLUSION, ""),
        earlier=tuple(dict.fromkeys(earlier)),
    )
