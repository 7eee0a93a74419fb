"""Mentions of a definition that the upstream changed, or that its own code now uses differently."""

from collections import defaultdict
from collections.abc import Iterator

from lockstep.adapt.api.notices import ApiChange
from lockstep.adapt.listing.dependent import Dependent, Use
from lockstep.adapt.listing.packages import new_homes, of_moved_name
from lockstep.adapt.mining.alignment import TOKEN
from lockstep.adapt.rules.matching import Matcher
from lockstep.adapt.syntax.code import FullName
from lockstep.adapt.syntax.names import Meaning
from lockstep.adapt.syntax.scopes import arguments, is_local, keyword_name
from lockstep.adapt.syntax.tree import Node, word_of


def of_changed_names(dependent: Dependent) -> Iterator[Use]:
    names, code = dependent.before, dependent.code
    changes: dict[FullName, list[ApiChange]] = defaultdict(list)
    for change in dependent.upstream.changes:
        changes[change.name].append(change)
    mentions = names.mentions(code, [name[-1] for name in changes])
    meanings = {node: names.resolve(node, code) for node in mentions}
    sites = [(node, meaning) for node, meaning in meanings.items() if meaning]
    sites += [(found.entry, meaning) for found, meaning in names.imports(code, changes)]
    homes = new_homes(dependent.upstream, {meaning.name for _, meaning in sites})
    for node, meaning in sites:
        if meaning.name in homes:
            yield from of_moved_name(dependent, node, meaning, homes[meaning.name])
        elif not dependent.edit_at(node, meaning.name[-1]):
            for change in changes.get(meaning.name, ()):
                yield from dependent.uses(change, node, meaning)
    for node in (each for each in meanings if not meanings[each]):
        if guess := _passed_on(dependent, node):
            for change in changes.get(guess.name, ()):
                # It may be the other package's own, so it is not known to fail.
                yield from dependent.uses(change._replace(is_removal=False), node, guess)


def _passed_on(dependent: Dependent, node: Node) -> Meaning | None:
    """A name that the upstream exported and gave up, where another `using` may have brought it.

    That takes a name which another package is unlikely to have by chance.
    """
    api, word, module = dependent.api, node.name, dependent.code.module_of(node)
    package = (api.package,)
    is_telling = any(each.isupper() or each.isdigit() or each == "_" for each in word[1:])
    if not is_telling or not api.old.names.exports(package, word) or is_local(word, node):
        return None
    name = api.old.names.canonical((*package, word))
    is_gone = name in api.gone or any(e.name == name and not e.method for e in api.deprecations)
    has_using = any(each.usings for each in (module, *module.hosts))
    is_free = word not in dependent.code.parser.base_names
    return Meaning(name) if is_gone and has_using and is_free else None


def of_foreign_methods(dependent: Dependent) -> Iterator[Use]:
    """Deprecated methods of Base's functions, say, which only an argument's type points to."""
    for change in (each for each in dependent.upstream.changes if each.is_foreign):
        for node in dependent.before.mentions(dependent.code, change.name[-1:]):
            yield from dependent.uses(change, node, Meaning(change.name))


def of_habits(dependent: Dependent) -> Iterator[Use]:
    """Calls that the upstream writes in a new way, although no signature shows it."""
    upstream, code, before = dependent.upstream, dependent.code, dependent.before
    rewrites = (each for each in upstream.rules if each.entry.rewrite)
    rules = upstream.compiled([*rewrites, *upstream.miner.hints])
    matches = Matcher(code, rules, before, dependent.after, dependent.types).matches()
    for node, match in matches.items():
        rule = match.rule
        if dependent.edit_at(node, rule.names[0].dotted[-1]) or match.drops_a_block:
            continue
        names = map(rule.full, rule.names)
        name = next(filter(upstream.api.old.has, names), rule.full(rule.names[0]))
        if rule.kind == "rename":
            change = "has mostly been replaced"
            places = [node, *(found.entry for found, _ in before.imports(code, [name]))]
        else:
            change, given = "is called in a new way", arguments(node).keywords
            places = [each for each in given if keyword_name(each) in rule.keywords[0]] or [node]
        yield from (Use.at(place, name, change, rule.examples[0]) for place in places)


def of_unparsed_files(dependent: Dependent) -> Iterator[Use]:
    lost = {word_of(each.name[-1]) for each in dependent.upstream.changes if each.is_removal}
    for path, error in dependent.code.unparsed.items():
        if not lost.isdisjoint(TOKEN.findall(dependent.code.files[path])):
            why = "this file does not parse, so is not searched"
            yield Use(path, error.line, dependent.api.package, "", why)
