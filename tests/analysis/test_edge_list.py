import gzip

import pytest

from mednet.analysis.atlas.edge_list import edge_list_graph
from mednet.etl.errors import EtlError
from mednet.store.errors import SiteError

LINKS = {("007", "NA"), ("007", "é"), ("7", "NA")}


def read(tmp_path, content, name="edges.csv", **options):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return edge_list_graph(tmp_path / name, **options)


def links_of(graph):
    rows, columns = graph.links.nonzero()
    return set(zip(graph.rows.facts["id"][rows], graph.columns.facts["id"][columns], strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "007,NA\n007,é\n7,NA",
        "user_id,item_id\n007,NA\n007,é\n7,NA\n007,NA\n",
        "\ufeffuser;item\r\n007;NA\r\n007;é\r\n7;NA\r\n;\r\n",
        "sep=;\r\n007;NA;\r\n007;é;\r\n7;NA;\r\n",
        '"last, first"\t"item"\n"007"\t"NA"\n\n"007"\t"é"\n"7"\t"NA"\n',
        "# From To\n% bip unweighted\n  007   NA\n007 é \n7 NA\n",
        "user id, item id\r007, NA\r007, é\r7, NA\r",
    ],
)
def test_a_file_as_people_save_it_gives_the_same_graph(tmp_path, text):
    graph = read(tmp_path, text)
    assert links_of(graph) == LINKS and graph.links.max() == 1


def test_gzip_and_other_encodings(tmp_path):
    text = "007,NA\n007,é\n7,NA"
    assert links_of(read(tmp_path, gzip.compress(text.encode()), "edges.csv.gz")) == LINKS
    assert links_of(read(tmp_path, text.encode("utf-16"), encoding="utf-16")) == LINKS


@pytest.mark.parametrize(
    ("header", "nouns"), [("userId,Books", ("users", "books")), ("col1,col2", ("sources", "targets"))]
)
def test_a_header_names_the_sides(tmp_path, header, nouns):
    graph = read(tmp_path, f"{header}\n1,1\n")
    assert (graph.rows.noun, graph.columns.noun, graph.links.shape) == (*nouns, (1, 1))


def test_an_id_with_no_partner_is_counted_as_isolated(tmp_path):
    graph = read(tmp_path, "".join(f"{n},{n}\n" for n in range(10)) + "lonely,\n").mappable(1)
    assert graph.rows.left_out == {"with no links": 1} and graph.links.shape == (10, 10)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no links"),
        ("user,item\n", "has no links"),
        ("# note\na,b\na,c,5\n", "line 3: it has 3 fields; an edge list has two columns"),
        ("a,b\nc\n", "line 2: it has 1 field;"),
        ('a,b\n"c,d\n', "line 2: a quote is not closed"),
        ("a,é\n".encode("cp1252"), "is not UTF-8 text; .* --encoding"),
    ],
)
def test_what_is_not_an_edge_list_gets_a_message(tmp_path, content, message):
    with pytest.raises((SiteError, EtlError), match=message):
        read(tmp_path, content)
