"""Experts by knowledge: indexing the papers, and how soon a server names the specialists."""

import shutil
import time
from collections.abc import Iterator

import numpy as np

from mednet.serving.knowledge.library import INDEX_NAME, PAPERS_FOLDER, paper_indexer
from mednet.serving.search.encoding import encode_site
from mednet.store.releases import require_live_release
from mednet.store.snapshots import catch_up

from . import api
from .measuring import Bench, Row, command, seconds
from .visitors import Server

PAPERS = "SELECT count(*), avg(cardinality(string_to_array(abstract, ' '))) FROM mednet.publications"
SOMEONE = "SELECT min(id) FROM mednet.doctors WHERE routable AND status = 'active' AND about IS NULL"
SOME_QUESTIONS = "SELECT id FROM mednet.questions ORDER BY md5(id) LIMIT {}"
SAMPLED_DOCTORS, TURNS = 16_000, 3
GIVE_UP_SECONDS = 120


def index_papers(bench: Bench) -> Iterator[Row]:
    """The command holds all that a server or a follower adds for this, so its memory bounds their growth."""
    papers = bench.site.home / PAPERS_FOLDER
    shutil.rmtree(papers, ignore_errors=True)
    first = command("experts", "--text", "gout")
    size = sum(file.stat().st_size for file in (papers / INDEX_NAME).iterdir())
    count, words = bench.sql(PAPERS)[0]
    yield Row(
        "experts --text, indexing all papers", *first, note=f"{count:,} of {words:.0f} words; {size >> 20} MB"
    )
    yield Row("  a later one", *command("experts", "--text", "gout"))


def specialists(bench: Bench) -> Iterator[Row]:
    encode_site(bench.site)
    forget_vectors(bench)
    with api.serving(bench) as server:
        visitors = api.warm_visitors(bench, server)
        server.call(
            "POST", "/v1/experts", {"text": "the"}
        )  # which waits for the indexes, and encodes nothing
        for name in "no vectors kept", "its papers' vectors kept":
            times = [
                _experts(server, visitors.ask(*question).sent) for question in bench.sql(api.TO_ASK_AGAIN)
            ]
            yield Row(
                f"experts of a new question, {name}",
                float(np.median(times)),
                note=f"worst {max(times):.2f} s",
            )
        yield Row("a new paper counts, worst of five", max(_until_counted(bench, server) for _ in range(5)))
        yield from api.Usage(server).rows()[:2]


def _experts(server: Server, question_id: str) -> float:
    started = time.perf_counter()
    status, reply = server.call("GET", f"/v1/questions/{question_id}/experts?by=knowledge")
    if status != 200 or not reply["items"]:
        raise SystemExit(f"Experts by knowledge got status {status}: {reply}")
    return time.perf_counter() - started


def _until_counted(bench: Bench, server: Server) -> float:
    [(doctor,)], id, started = bench.sql(SOMEONE), f"probe{time.time_ns()}", time.time()
    title = f"Envenoming by the {id} jellyfish"
    bench.sql(f"""INSERT INTO mednet.publications (id, title) VALUES ('{id}', '{title}');
                  INSERT INTO mednet.publication_authors VALUES ('{id}', '{doctor}')""")
    while id not in (
        each["reason_id"] for each in server.call("POST", "/v1/experts", {"text": title})[1]["items"]
    ):
        if time.time() - started > GIVE_UP_SECONDS:
            raise SystemExit("A new paper does not count.")
    waited = time.time() - started
    bench.sql(f"DELETE FROM mednet.publications WHERE id = '{id}'")
    return waited


def added_to_refresh(bench: Bench) -> Iterator[Row]:
    """What knowledge adds to a refresh, a part at a time. The lists of a sample stand for all doctors'."""
    # These load torch, and a command's peak memory counts from that of this process.
    from mednet.serving.binding import recommender_of
    from mednet.serving.demand import read_demand
    from mednet.serving.knowledge.offers import OfferMaker
    from mednet.store.models import model_of

    site = bench.site
    yield Row(
        "comparing all papers with the index", seconds(lambda: paper_indexer(site).catch_up(whole=True))
    )
    forget_vectors(bench)
    demand, ids = (
        read_demand(site),
        [id for (id,) in bench.sql(SOME_QUESTIONS.format(300))],
    )
    yield Row(
        f"specialists for {len(ids)} questions, no vectors kept",
        seconds(lambda: OfferMaker(site, is_patient=True).offers(demand, ids)),
    )
    trained, snapshot = model_of(site, require_live_release(site)), catch_up(site).snapshot
    plain, knowing = (
        recommender_of(site, trained, snapshot, own_words=None),
        recommender_of(site, trained, snapshot),
    )
    doctors, times = np.random.default_rng(bench.seed).permutation(len(snapshot.doctors)), np.zeros(2)
    for turn, sample in enumerate(np.array_split(doctors[:SAMPLED_DOCTORS], TURNS + 1)):
        took = [
            seconds(lambda each=each, sample=sample: list(each.lists(sample))) for each in (plain, knowing)
        ]
        times += took if turn else 0  # the first turn warms up
    without, with_fields = times * len(doctors) / min(len(doctors), SAMPLED_DOCTORS) * (TURNS + 1) / TURNS
    yield Row(
        "newcomers' fields in all lists", with_fields - without, note=f"ranking takes {without:.0f} s without"
    )


def forget_vectors(bench: Bench) -> None:
    for file in (bench.site.home / PAPERS_FOLDER).glob("sentences-*"):
        file.unlink()
