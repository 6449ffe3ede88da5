"""A model that follows a script, and speaks the APIs of Anthropic, OpenAI and Google as far as their hosts need.

A script is a list of turns: a text to say, `Run(command)` for the host's shell, `Write(path)` for its edit tool, or
`Use(tool, arguments)` for one of twinrail's tools. A function in the list is called when its place is reached, while
the host waits for the next turn.
"""

import json
from dataclasses import dataclass, field

from support.stand_in import StandIn


@dataclass
class Run:
    command: str


@dataclass
class Write:
    path: object


@dataclass
class Use:
    tool: str
    arguments: dict = field(default_factory=dict)


class ScriptedModel(StandIn):
    def __init__(self, turns, listener):
        super().__init__(listener=listener)
        self.turns = list(turns)
        """Those that are still to come."""
        self.asked = []
        """For each turn that was taken, the whole request as text."""

    def answer(self, request):
        stream = next((each for ending, each in _APIS.items() if request.path.endswith(ending)), None)
        if stream is None or request.method != "POST":
            return super().answer(request)
        # A request without tools is the host's own, such as for a title.
        turn = self._next_turn(request.json) if request.json.get("tools") else "{}"
        events = stream(turn, f"call_{len(self.requests)}", request.json.get("tools", []))
        lines = [(f"event: {x['type']}\n" if "type" in x else "") + f"data: {json.dumps(x)}\n\n" for x in events]
        return 200, "".join(lines).encode(), {"Content-Type": "text/event-stream"}

    def _next_turn(self, body):
        self.asked.append(json.dumps(body, ensure_ascii=False))
        while self.turns and callable(self.turns[0]):
            self.turns.pop(0)()
        return self.turns.pop(0) if self.turns else "The script is over."


def _anthropic(turn, call_id, tools):
    if isinstance(turn, str):
        block, delta, reason = {"type": "text", "text": ""}, {"type": "text_delta", "text": turn}, "end_turn"
    else:
        is_copilot = any(tool["name"] == "bash" for tool in tools)
        shell, prefix = ("bash", "twinrail-") if is_copilot else ("Bash", "mcp__twinrail__")
        if isinstance(turn, Run):
            name, arguments = shell, {"command": turn.command, "description": "a step"}
        elif isinstance(turn, Write) and is_copilot:
            name, arguments = "create", {"path": str(turn.path), "file_text": "new"}
        elif isinstance(turn, Write):
            name, arguments = "Write", {"file_path": str(turn.path), "content": "new"}
        else:
            name, arguments = prefix + turn.tool, turn.arguments
        block = {"type": "tool_use", "id": call_id, "name": name, "input": {}}
        delta, reason = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}, "tool_use"
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{call_id}", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    return [
        {"type": "message_start", "message": {**message, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"},
    ]


def _openai(turn, call_id, _tools):
    call = {"type": "function_call", "call_id": call_id}
    if isinstance(turn, Write):
        turn = Run(f"apply_patch <<'END'\n*** Begin Patch\n*** Add File: {turn.path}\n+new\n*** End Patch\nEND")
    if isinstance(turn, str):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": turn}]}
    elif isinstance(turn, Run):
        item = {**call, "name": "exec_command", "arguments": json.dumps({"cmd": turn.command, "login": False})}
    else:
        item = {**call, "namespace": "mcp__twinrail", "name": turn.tool, "arguments": json.dumps(turn.arguments)}
    return [
        {"type": "response.created", "response": {"id": call_id}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": call_id}},
    ]


def _google(turn, _call_id, _tools):
    if isinstance(turn, str):
        part = {"text": turn}
    elif isinstance(turn, Run):
        part = {"functionCall": {"name": "run_shell_command", "args": vars(turn)}}
    elif isinstance(turn, Write):
        part = {"functionCall": {"name": "write_file", "args": {"file_path": str(turn.path), "content": "new"}}}
    else:
        part = {"functionCall": {"name": f"mcp_twinrail_{turn.tool}", "args": turn.arguments}}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


_APIS = {"/messages": _anthropic, "/responses": _openai, ":streamGenerateContent": _google}
