"""A light visitor over HTTP, for the API and for the page's own events. ``gradio_client`` would take a core itself."""

import json
import secrets
from pathlib import Path
from typing import Any

import httpx2


class RefusedError(Exception):
    """The server answered with an error."""


class Visitor:
    """One browser tab, with a token of its own."""

    def __init__(self, url: str, config: dict[str, Any] | None = None) -> None:
        self.http = httpx2.Client(base_url=url, timeout=300, trust_env=False)
        self.config = config or self.http.get("/config").json()
        self.token, self._session = secrets.token_hex(32), secrets.token_hex(8)
        self._ids = {each["props"].get("elem_id"): each["id"] for each in self.config["components"]}

    def upload(self, *files: Path) -> list[dict[str, Any]]:
        """Send files, each under a name of its own. Returns them as a call takes them."""
        parts = [("files", (secrets.token_hex(8), file.read_bytes())) for file in files]
        paths = self.http.post("/gradio_api/upload", files=parts).raise_for_status().json()
        pairs = zip(paths, files, strict=True)
        return [{"path": path, "orig_name": file.name, "meta": {"_type": "gradio.FileData"}} for path, file in pairs]

    def api(self, name: str, *arguments: object) -> Any:
        """Call an endpoint in this visitor's current workspace."""
        (event,) = (each for each in self.config["dependencies"] if each["api_name"] == name)
        given = [*arguments, "", self.token]
        return self._run(event, given + [None] * (len(event["inputs"]) - len(given)), None)[-1][0]

    def page(self, widget: str, trigger: str, *inputs: object, **data: object) -> str:
        """Fire an event of the widget with this ``elem_id``. Returns all that came back, as one text."""
        (event,) = (each for each in self.config["dependencies"] if [self._ids[widget], trigger] in each["targets"])
        return json.dumps(self._run(event, [self.token, None, None, *inputs], data), ensure_ascii=False)

    def _run(self, event: dict[str, Any], inputs: list[object], data: object) -> list[Any]:
        body = {"fn_index": event["id"], "data": inputs, "event_data": data, "session_hash": self._session}
        if (joined := self.http.post("/gradio_api/queue/join", json=body)).is_error:
            raise RefusedError(joined.text)
        outputs = []
        with self.http.stream("GET", "/gradio_api/queue/data", params={"session_hash": self._session}) as stream:
            for message in (json.loads(line[5:]) for line in stream.iter_lines() if line.startswith("data:")):
                if message.get("success") is False:
                    raise RefusedError(message.get("output", message))
                outputs += [message["output"]["data"]] if message.get("output") else []
        return outputs
