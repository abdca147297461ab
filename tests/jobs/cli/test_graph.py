from mednet.gnn.data.storage import read_snapshot
from support.graphs import AWKWARD, fill
from support.rows import insert


def test_check_exits_1_and_names_the_remedy(site, mednet):
    fill(site)
    assert "Full sync done" in mednet("sync").stdout
    assert "equals" in mednet("check").stdout
    insert(site, "doctors", [{"id": "[red]dee"}])
    lagging = mednet("check", code=1)
    assert "'[red]dee'" in lagging.stdout and "check --sync" in lagging.stderr
    mednet("check", "--sync")
    site.graph.write("MATCH (t:Topic {name: 'lipids'}) DETACH DELETE t")
    assert "sync --full" in mednet("check", code=1).stderr
    assert "nothing to write" in mednet("sync").stdout
    assert "3 nodes and relationships" in mednet("sync", "--full").stdout


def test_subgraphs(site, mednet, tmp_path):
    def exported(*options):
        mednet("export", tmp_path / "part", *options)
        return [set(nodes.index) for nodes in read_snapshot(tmp_path / "part").nodes.values()]

    fill(site)
    mednet("sync")
    assert [len(ids) for ids in exported()] == [5, 5, 3, 4]
    assert exported("--specialty", "breast") == [{"bob"}, {"open"}, {"doi:1"}, {"lipids"}]
    assert exported("--topic", "LIPIDS") == [{"ann", "bob"}, {"open", "secret"}, {"doi:1", "1e5"}, {"lipids"}]
    assert exported("--topic", "lipids", "--topic", AWKWARD)[1] == {"open", "secret", AWKWARD}
    assert exported("--topic", "lipids", "--specialty", "Oncology")[:2] == [{"bob"}, {"open"}]
    assert exported("--until", "2024-01-03")[1] == {"open", "secret"}
    assert exported("--since", "2024-01-10", "--until", "2024-01-11T12:00+02:00")[:2] == [{"ann"}, {"secret"}]


def test_a_topic_is_found_however_its_letters_are_composed(site, mednet, tmp_path):
    fill(site)
    spellings = {"open": "Sj\u00f6gren", "quiet": "Sjo\u0308gren"}  # a site's own SQL can store both
    insert(site, "question_topics", [{"question_id": id, "topic": name} for id, name in spellings.items()])
    mednet("sync")
    for name in spellings.values():
        mednet("export", tmp_path, "--topic", name)
        assert set(read_snapshot(tmp_path).questions.index) == set(spellings)


def test_export_refuses_in_one_line_and_writes_nothing(site, mednet, tmp_path):
    fill(site)
    mednet("sync")
    for options, code, message in [
        (["--specialty", "Cardiolgy"], 1, "the nearest are 'Cardiology'"),
        (["--since", "2030-01-01"], 1, "widen them"),
        (["--since", "yesterday"], 2, "2025-03-31"),
        (["--since", "2024-02-01", "--until", "2024-01-01"], 2, "later than"),
    ]:
        assert message in mednet("export", tmp_path / "part", *options, code=code).stderr
        assert not (tmp_path / "part").exists()


def test_exporting_an_empty_graph_says_what_to_run(mednet, tmp_path):
    assert "mednet sync" in mednet("export", tmp_path / "none", code=1).stderr
