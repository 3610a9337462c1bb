"""A Data Explorer cluster's REST API. It speaks the protocol but runs no KQL: a test says what each statement gives."""

import gzip
import json
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from devstack.fakes.identity import is_authorized
from devstack.fakes.server import FakeServer, Reply, Request

RESOURCE = "https://kusto.kusto.windows.net"
_TYPES = {bool: ("SByte", "bool"), int: ("Int64", "long"), float: ("Double", "real"), str: ("String", "string")}
_MOST_RECORDS = 500_000

Rows = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Statement:
    database: str
    text: str
    options: dict[str, Any]
    is_command: bool
    request_id: str


@dataclass(frozen=True)
class PartialFailure:
    """A 200 that goes wrong after `rows`. `place` is where it says so: `rows`, `status` or `end`."""

    rows: Rows
    message: str
    place: str = "rows"


@dataclass(frozen=True)
class Background:
    """An async command. Each `.show operations` gives the next state, and the last one stays. None is no row yet."""

    states: Sequence[str | None] = ("InProgress", "Completed")
    status: str = ""


Answer = Rows | PartialFailure | Background | Reply


def error(status: int, message: str, *, permanent: bool = True) -> Reply:
    return Reply.json(_one_api_error(message, permanent), status)


def throttled() -> Reply:
    return error(429, "The management command was aborted due to throttling.", permanent=False)


@dataclass
class Database:
    answer: Callable[[Statement], Answer]
    statements: list[Statement] = field(default_factory=list)
    """What it was sent, apart from `polls`."""
    polls: list[Statement] = field(default_factory=list)
    poll_faults: list[Reply] = field(default_factory=list)
    """Given to the next polls, one each."""

    @property
    def texts(self) -> list[str]:
        return [statement.text for statement in self.statements]


class FakeKusto(FakeServer):
    """Serves bearers of a `FakeIdentity` token. `add("Sales", lambda statement: [{"n": 1}])` makes a database."""

    def __init__(self) -> None:
        super().__init__(tls=True)
        self._databases: dict[str, Database] = {}
        self._operations: dict[str, Iterator[Rows]] = {}
        self._lock = threading.Lock()

    def add(self, name: str, answer: Callable[[Statement], Answer]) -> Database:
        self._databases[name] = Database(answer)
        return self._databases[name]

    def handle(self, request: Request) -> Reply:
        if request.path not in ("/v1/rest/mgmt", "/v2/rest/query"):
            return Reply(404)  # for the cloud's metadata, this means the public cloud
        if not is_authorized(request, RESOURCE):
            return Reply(401)
        body = request.json()
        options = json.loads(body["properties"])["Options"]
        is_command = request.path.endswith("mgmt")
        statement = Statement(body["db"], body["csl"], options, is_command, request.headers["x-ms-client-request-id"])
        answer = self._answer(statement)
        if isinstance(answer, Reply):
            return answer
        document = _tables(answer) if is_command else _frames(answer)
        headers = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
        return Reply(
            200, gzip.compress(json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode(), 1), headers
        )

    def _answer(self, statement: Statement) -> Rows | PartialFailure | Reply:
        database = self._databases.get(statement.database)
        if database is None:
            return error(400, f"Entity ID '{statement.database}' of kind 'Database' was not found.")
        if statement.text.startswith(".") != statement.is_command:
            return error(400, "Syntax error: the text does not suit this endpoint.")
        if (
            statement.is_command
            and statement.options.get("request_readonly")
            and not statement.text.startswith(".show")
        ):
            return error(403, "The request is read-only.")
        if statement.is_command and (operation := self._operations.get(statement.text.rpartition(" ")[2])):
            with self._lock:
                database.polls.append(statement)
                return database.poll_faults.pop(0) if database.poll_faults else next(operation)
        database.statements.append(statement)
        answer = database.answer(statement)
        if isinstance(answer, Background):
            operation_id = str(uuid.uuid4())
            self._operations[operation_id] = _progress(operation_id, answer)
            return [{"OperationId": operation_id}]
        if isinstance(answer, Reply | PartialFailure):
            return answer
        rows = answer[: statement.options.get("query_take_max_records")]
        if len(rows) > (most := statement.options.get("truncationmaxrecords", _MOST_RECORDS)):
            cause = (
                f"Query result set has exceeded the internal record count limit {most} (E_QUERY_RESULT_SET_TOO_LARGE)."
            )
            return PartialFailure(rows[:most], cause)
        return rows


def _progress(operation_id: str, background: Background) -> Iterator[Rows]:
    states = list(background.states)
    while True:
        state = states.pop(0) if len(states) > 1 else states[0]
        yield [{"OperationId": operation_id, "State": state, "Status": background.status}] if state else []


def _one_api_error(message: str, permanent: bool = False) -> dict[str, Any]:
    summary = "Request is invalid and cannot be executed."
    return {"error": {"code": "General_BadRequest", "message": summary, "@message": message, "@permanent": permanent}}


def _table(rows: Rows, *, is_command: bool) -> dict[str, Any]:
    columns = []
    for name, value in (rows[0] if rows else {"Nothing": ""}).items():
        data_type, column_type = _TYPES.get(type(value), ("Object", "dynamic"))
        columns.append(
            {"ColumnName": name, "ColumnType": column_type} | ({"DataType": data_type} if is_command else {})
        )
    cells = [[int(cell) if is_command and type(cell) is bool else cell for cell in row.values()] for row in rows]
    return {"TableName": "Table_0", "Columns": columns, "Rows": cells}


def _tables(answer: Rows | PartialFailure) -> dict[str, Any]:
    """Version 1 of the protocol, which commands use."""
    if not isinstance(answer, PartialFailure):
        return {"Tables": [_table(answer, is_command=True)]}
    result = _table(answer.rows, is_command=True)
    if answer.place == "end":
        return {"Tables": [result], "Exceptions": [answer.message]}
    if answer.place == "rows":
        result["Rows"].append({"Exceptions": [answer.message]})
        return {"Tables": [result]}
    status = [{"Severity": 2, "StatusDescription": answer.message}]
    kinds = enumerate(["QueryResult", "QueryStatus"])
    contents = [{"Ordinal": number, "Kind": kind, "Name": kind, "Id": ""} for number, kind in kinds]
    return {"Tables": [result, _table(status, is_command=True), _table(contents, is_command=True)]}


def _frames(answer: Rows | PartialFailure) -> list[dict[str, Any]]:
    """Version 2, which queries use."""
    failure = answer if isinstance(answer, PartialFailure) else PartialFailure(answer, "", place="nowhere")
    errors = {"OneApiErrors": [_one_api_error(failure.message)]}
    result = _table(failure.rows, is_command=False)
    if failure.place == "rows":
        result["Rows"].append(errors)
    status = {"Level": 2, "Payload": failure.message} if failure.place == "status" else {"Level": 4, "Payload": "{}"}
    end = {"HasErrors": True, **errors} if failure.place == "end" else {"HasErrors": False}
    return [
        {"FrameType": "DataSetHeader", "IsProgressive": False, "Version": "v2.0"},
        {"FrameType": "DataTable", "TableKind": "PrimaryResult", **result},
        {"FrameType": "DataTable", "TableKind": "QueryCompletionInformation", **_table([status], is_command=False)},
        {"FrameType": "DataSetCompletion", "Cancelled": False, **end},
    ]
