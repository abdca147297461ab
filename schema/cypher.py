"""The queries that read and write each part of the graph, derived from its declaration.

A row is a list in the order of `graph.columns`. A read gives all its rows in one record, because the
driver's cost is per record, and gives times as microseconds since 1970; a write takes them as
[seconds, nanoseconds].
"""

from collections.abc import Iterable
from datetime import datetime

from .graph import Anchor, Link, Node, Part, ResultLink, ResultNode


def read_nodes(node: Node, properties: Iterable[str]) -> str:
    return f"UNWIND $keys AS key {_seek('n', node, 'key')} {_collect(node, [f'n.{node.key}'], properties)}"


def read_next_nodes(node: Node, properties: Iterable[str]) -> str:
    """The `$limit` nodes that follow the key `$after`, in the order of the index."""
    key = f"n.{node.key}"
    return (
        f"MATCH (n:{node.label}) USING INDEX n:{node.label}({node.key}) WHERE {key} > $after "
        f"WITH n ORDER BY {key} LIMIT $limit {_collect(node, [key], properties)}"
    )


def read_links(link: Link, anchor: Anchor) -> str:
    identity = [f"s.{link.source.key}", f"t.{link.target.key}", "type(n)"]
    return f"{_match_links(link, anchor)} {_collect(link, identity, link.properties)}"


def read_link_columns(link: Link, anchor: Anchor) -> str:
    """A list for each column: quicker to unpack than rows. No value may be null, which `collect` drops."""
    source, target = f"coalesce(s.{link.source.key}, '')", f"coalesce(t.{link.target.key}, '')"
    # Reading properties is most of the server's work, so each is read once, and a known key not at all.
    ends = {"source": ["key", target], "target": [source, "key"], "pair": ["key[0]", "key[1]"]}[anchor]
    values = "".join(f", p.{name} AS {name}" for name in link.properties)
    columns = [
        f"coalesce({_microseconds(name)}, NaN)" if kind is datetime else f"coalesce({name}, 1)"
        for name, kind in link.properties.items()
    ]
    lists = ", ".join(f"collect({column})" for column in [*ends, "type(n)", *columns])
    return (
        f"{_match_links(link, anchor)} WITH key, s, t, n, properties(n) AS p "
        f"WITH key, s, t, n{values} RETURN {lists}"
    )


def match_keyless_nodes(node: Node) -> str:
    """Binds `n` to the nodes that carry our label, but no key that a table could hold."""
    key = f"coalesce(n.{node.key}, '')"  # a bare property is looked for in the index, which lacks these nodes
    return f"MATCH (n:{node.label}) WHERE {key} = '' OR NOT {key} IS :: STRING"


def match_nodes(node: Node) -> str:
    return f"UNWIND $keys AS key {_seek('n', node, 'key')}"


def merge_nodes(node: Node) -> str:
    """`+=` leaves alone the properties that users have added."""
    return f"UNWIND $rows AS row MERGE (n:{node.label} {{{node.key}: row[0]}}) SET n += {_values(node)}"


def create_links(link: Link, kind: str) -> str:
    return f"UNWIND $rows AS row {_seek_ends(link, 'row')} CREATE (s)-[:{kind} {_values(link)}]->(t)"


def update_links(link: Link, kind: str) -> str:
    """Keeps one relationship of each pair."""
    return (
        f"UNWIND $rows AS row {_seek_ends(link, 'row')} "
        f"CALL (s, t) {{ MATCH (s)-[n:{kind}]->(t) RETURN collect(n) AS found }} "
        f"FOREACH (n IN found[..1] | SET n += {_values(link)}) FOREACH (n IN found[1..] | DELETE n)"
    )


def delete_links(link: Link, kind: str) -> str:
    return (
        f"UNWIND $rows AS row {_seek_ends(link, 'row')} CALL (s, t) {{ MATCH (s)-[n:{kind}]->(t) DELETE n }}"
    )


def declared_values(result: ResultNode | ResultLink, **expressions: str) -> str:
    """A map of exactly the declared properties. One without an expression takes the parameter of its name."""
    if unknown := expressions.keys() - set(result.properties):
        raise ValueError(f"schema/graph.py does not declare {sorted(unknown)}")
    entries = [f"{name}: {expressions.get(name, f'${name}')}" for name in result.properties]
    return f"{{{', '.join(entries)}}}"


def _match_links(link: Link, anchor: Anchor) -> str:
    types = "|".join(link.types)
    if anchor == "pair":
        found = f"{_seek_ends(link, 'key')} CALL (s, t) {{ MATCH (s)-[n:{types}]->(t) RETURN n }}"
    else:
        pattern = f"(s:{link.source.label})-[n:{types}]->(t:{link.target.label})"
        found = f"{_seek(anchor[0], link.end(anchor), 'key')} MATCH {pattern}"
    return f"UNWIND $keys AS key {found}"


def _seek(variable: str, node: Node, key: str) -> str:
    # Without the hint, a plan made while the graph was nearly empty scans the label for every row.
    labelled = f"{variable}:{node.label}"
    return f"MATCH ({labelled} {{{node.key}: {key}}}) USING INDEX {labelled}({node.key})"


def _seek_ends(link: Link, pair: str) -> str:
    return f"{_seek('s', link.source, f'{pair}[0]')} {_seek('t', link.target, f'{pair}[1]')}"


def _collect(part: Part, identity: list[str], properties: Iterable[str]) -> str:
    values = [
        _microseconds(f"n.{name}") if part.properties[name] is datetime else f"n.{name}"
        for name in properties
    ]
    return f"RETURN collect([{', '.join([*identity, *values])}])"


def _microseconds(value: str) -> str:
    # Whatever else someone has stored there becomes NaN, which equals no time. (`epochSeconds` would
    # round up before 1970.)
    return (
        f"CASE WHEN {value} IS :: ZONED DATETIME "
        f"THEN {value}.epochMillis * 1000 + {value}.microsecond % 1000 ELSE NaN END"
    )


def _values(part: Part) -> str:
    entries = [
        f"{name}: {_time(f'row[{index}]') if kind is datetime else f'row[{index}]'}"
        for index, (name, kind) in enumerate(part.properties.items(), start=len(part.identity))
    ]
    return f"{{{', '.join(entries)}}}"


def _time(value: str) -> str:
    return f"CASE WHEN {value} IS NOT NULL THEN datetime.fromEpoch({value}[0], {value}[1]) END"
