"""The way into Neo4j. Everything runs in managed transactions, which the driver retries."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, LiteralString, TypeVar, cast

from neo4j import Driver, ManagedTransaction, NotificationMinimumSeverity, Record, Session, unit_of_work
from neo4j.exceptions import ClientError

from ..schema.graph import GRAPH_FORMAT, STATE_LABEL, TITLE_INDEX, schema_statements
from .errors import EtlError

OLDEST_SERVER = (5, 26)
ATTEMPTS = 5
FIRST_RETRY_SECONDS = 0.1  # the driver's own second is long for a deadlock, which is over at once

Statement = tuple[str, Mapping[str, Any]]
Run = Callable[..., list[Record]]  # takes a query, and its parameters by name
Result = TypeVar("Result")


@dataclass(frozen=True)
class Graph:
    """One database of a driver that the caller owns. Threads may share it."""

    driver: Driver
    database: str
    before_write: Callable[[], None] = lambda: None  # may raise, to stop the write
    retry_seconds: float = 30  # for which the driver tries again when the server is away

    def read(self, query: str, /, **parameters: Any) -> list[Record]:
        # In a cluster, only the leader is sure to have what the last job wrote.
        return self._execute(lambda run: run(query, **parameters))

    def write(self, query: str, /, **parameters: Any) -> list[Record]:
        return self.write_together([(query, parameters)])

    def write_together(self, statements: list[Statement]) -> list[Record]:
        """Run all in one transaction, and give the records of the last."""
        return self.transact(lambda run: [run(query, **values) for query, values in statements][-1])

    def transact(self, work: Callable[[Run], Result]) -> Result:
        """One transaction whose writes depend on its reads. After a deadlock, `work` is called again."""
        self.before_write()
        attempts = ATTEMPTS
        while True:
            try:
                return self._execute(work)
            except ClientError as error:
                # The driver does not retry when another transaction deletes a node that this one has found.
                attempts -= 1
                if not attempts or error.code != "Neo.ClientError.Statement.EntityNotFound":
                    raise

    def migrate(self) -> None:
        """Create the constraints and indexes that are missing."""
        self._check_server()
        self.state()
        self._retire_index_of_all_titles()
        for statement in schema_statements():
            self.write(statement)

    def state(self) -> dict[str, Any]:
        """What the last sync noted in the graph; empty if there was none."""
        records = self.read(f"MATCH (state:{STATE_LABEL}) RETURN properties(state)")
        state = records[0][0] if records else {}
        if state.get("format", GRAPH_FORMAT) > GRAPH_FORMAT:
            raise EtlError(
                f"the graph has format {state['format']}, and this release reads up to {GRAPH_FORMAT}; "
                "upgrade mednet-graph"
            )
        return state

    def _check_server(self) -> None:
        version = self.read("CALL dbms.components() YIELD versions RETURN versions[0]")[0][0]
        if tuple(map(int, version.replace("-", ".").split(".")[:2])) < OLDEST_SERVER:
            raise EtlError(f"Neo4j {version} is too old; use 5.26 or later")

    def _retire_index_of_all_titles(self) -> None:
        """In a graph from before closed groups. The index goes last, so a second try does both again."""
        found = "SHOW FULLTEXT INDEXES WHERE name = $name AND properties = ['title']"
        if self.read(found, name=TITLE_INDEX):
            self.write("MATCH (q:Question) WHERE q.audience IS NULL SET q.open_title = q.title")
            self.write(f"DROP INDEX {TITLE_INDEX} IF EXISTS")

    def _execute(self, work: Callable[[Run], Result]) -> Result:
        @unit_of_work(timeout=0)  # lifts the server's own limit, which is meant for apps' queries
        def unlimited(transaction: ManagedTransaction) -> Result:
            return work(partial(_run, transaction))

        with self._session() as session:
            return session.execute_write(unlimited)

    def _session(self) -> Session:
        return self.driver.session(
            database=self.database,
            max_transaction_retry_time=self.retry_seconds,
            initial_retry_delay=FIRST_RETRY_SECONDS,
            notifications_min_severity=NotificationMinimumSeverity.OFF,  # "unknown label", on a young site
        )


def _run(transaction: ManagedTransaction, query: str, /, **parameters: Any) -> list[Record]:
    return list(transaction.run(cast(LiteralString, query), parameters))
