"""A model that makes the tool calls of a script, in the protocol and the words of each real agent.

    script = model.script(Shell("make"), SubAgent(Read("README.md")))
    ... give the agent `script.prompt` ...
    made, delegated = script.results

It keeps no conversation. The latest prompt picks the script, and the next call is the first
whose result the request lacks. A step may be a function of the results so far that gives a step.
It is called once, while the agent waits for the model, so it can also act at that point.
"""
import collections
import json
import re
import threading

from upstream import start_upstream

FAREWELL = "The script is done."
CREDENTIAL_HEADERS = "authorization", "x-api-key", "x-goog-api-key"

# `extra` has further arguments, in the agent's own words.
Shell = collections.namedtuple("Shell", "line extra", defaults=[{}])
Read = collections.namedtuple("Read", "path")
Write = collections.namedtuple("Write", "path text")
# Any tool. Arguments that are a string make it one of Codex's free-form calls.
Call = collections.namedtuple("Call", "name arguments namespace", defaults=[None])


class SubAgent:
    """Has a sub-agent make the steps, and waits for it. Then `results` has theirs."""

    def __init__(self, *steps, **extra):
        self.steps, self.extra, self.results = steps, extra, []


def in_code(tool, arguments):
    """Codex's default model calls most tools from JavaScript."""
    return Call("exec", '// @exec: {"yield_time_ms": 600000}\n'
                        f"const result = await tools.{tool}({json.dumps(arguments)});\n"
                        "text(result?.output ?? result);")


def codex_shell(line, extra):
    return in_code("exec_command", {"cmd": line, "yield_time_ms": 30000, **extra})


def codex_write(path, text):
    lines = "".join(f"+{line}\n" for line in text.splitlines())
    return in_code("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n")


def codex_delegate(prompt, extra):
    name = "helper" + re.sub(r"\D", "", prompt)
    return [Call("spawn_agent", {"task_name": name, "message": prompt, **extra}, "collaboration"),
            Call("wait_agent", {"timeout_ms": 600000}, "collaboration")]


Words = collections.namedtuple("Words", "shell read write delegate")
WORDS = {
    "claude": Words(
        lambda line, extra: Call("Bash", {"command": line, **extra}),
        lambda path: Call("Read", {"file_path": path}),
        lambda path, text: Call("Write", {"file_path": path, "content": text}),
        lambda prompt, extra: [Call("Agent", {
            "description": "Help", "prompt": prompt, "subagent_type": "general-purpose",
            "run_in_background": False, **extra})]),
    "codex": Words(
        codex_shell, lambda path: codex_shell(f"cat '{path}'", {}), codex_write, codex_delegate),
    "gemini": Words(
        lambda line, extra: Call("run_shell_command", {"command": line, **extra}),
        lambda path: Call("read_file", {"file_path": path}),
        lambda path, text: Call("write_file", {"file_path": path, "content": text}),
        lambda prompt, extra: [Call("invoke_agent", {
            "agent_name": "generalist", "prompt": prompt, **extra})]),
    "opencode": Words(
        lambda line, extra: Call("bash", {"command": line, "description": "Work", **extra}),
        lambda path: Call("read", {"filePath": path}),
        lambda path, text: Call("write", {"filePath": path, "content": text}),
        lambda prompt, extra: [Call("task", {
            "description": "Help", "prompt": prompt, "subagent_type": "general", **extra})]),
}


class Script:
    def __init__(self, model, steps, results, prompt=None):
        self.model, self.steps, self.results = model, steps, results
        self.number = len(model.scripts)
        self.prompt = prompt or f"Follow script {self.number} to its end."
        self.calls = []  # of each step that has been reached
        self.done = threading.Event()
        model.scripts.append(self)

    def calls_for(self, step):
        words = self.model.words
        if callable(step):
            return self.calls_for(step(self.results))
        if isinstance(step, SubAgent):
            return words.delegate(Script(self.model, step.steps, step.results).prompt, step.extra)
        if isinstance(step, Shell):
            return [words.shell(*step)]
        if isinstance(step, (Read, Write)):
            say = words.read if isinstance(step, Read) else words.write
            return [say(str(step.path), *step[1:])]
        return [step]

    def advance(self, answered):
        """Gives the id and the call that come next, or None at the end."""
        for index, step in enumerate(self.steps):
            if index == len(self.calls):
                self.calls.append(self.calls_for(step))
            for part, call in enumerate(self.calls[index]):
                id = f"call_{self.number}_{index}_{part}"
                if index == len(self.results) and id not in answered:
                    return id, call
            if index == len(self.results):
                self.results.append(answered[id])
        self.done.set()
        return None


def text_of(content):
    """Of a string, or of a list of parts."""
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text", "") for part in content)


def example_of(schema):
    """The least value that fits it."""
    if schema["type"] == "object":
        return {name: example_of(schema["properties"][name]) for name in schema.get("required", [])}
    return [] if schema["type"] == "array" else FAREWELL


def send_events(handler, events):
    text = "".join((f"event: {event['type']}\n" if "type" in event else "")
                   + f"data: {json.dumps(event)}\n\n" for event in events)
    handler.reply(text.encode(), headers=[("Content-Type", "text/event-stream")])


def send_json(handler, document):
    handler.reply(json.dumps(document).encode(), headers=[("Content-Type", "application/json")])


class Anthropic:
    PATH = r"/v1/messages(\?|$)"

    def __init__(self, request):
        self.streams = request.get("stream")
        self.tools = {tool["name"]: tool for tool in request.get("tools", [])}
        turns = [turn["content"] for turn in request["messages"] if turn["role"] == "user"]
        self.prompts = [text_of(turn) for turn in turns]
        self.answered = {part["tool_use_id"]: text_of(part.get("content", ""))
                         for turn in turns if isinstance(turn, list)
                         for part in turn if part["type"] == "tool_result"}

    def reply(self, handler, id, call):
        usage = dict(input_tokens=1, output_tokens=1)
        message = dict(id=f"msg_{id}", type="message", role="assistant", model="script",
                       content=[], usage=usage)
        if not self.streams:
            return send_json(handler, {**message, "content": [dict(type="text", text=FAREWELL)],
                                       "stop_reason": "end_turn"})
        if call:
            block = dict(type="tool_use", id=id, name=call.name, input={})
            delta = dict(type="input_json_delta", partial_json=json.dumps(call.arguments))
        else:
            block, delta = dict(type="text", text=""), dict(type="text_delta", text=FAREWELL)
        send_events(handler, [
            dict(type="message_start", message=message),
            dict(type="content_block_start", index=0, content_block=block),
            dict(type="content_block_delta", index=0, delta=delta),
            dict(type="content_block_stop", index=0),
            dict(type="message_delta", usage=usage,
                 delta=dict(stop_reason="tool_use" if call else "end_turn")),
            dict(type="message_stop"),
        ])


class OpenAI:
    """A tool in a namespace is recorded as NAMESPACE.NAME."""

    PATH = r"(/v1|/backend-api/codex)/responses$"

    def __init__(self, request):
        items, self.streams = request["input"], request.get("stream")
        self.tools = {}
        for tool in (tool for holder in (request, *items) for tool in holder.get("tools") or []):
            name = tool.get("name", tool["type"])
            prefix = "" if name == "functions" else f"{name}."
            self.tools.update({prefix + inner["name"]: inner for inner in tool["tools"]}
                              if "tools" in tool else {name: tool})
        self.prompts = [json.dumps(item["content"]) for item in items
                        if item.get("content") and item.get("role") != "assistant"]
        self.answered = {item["call_id"]: text_of(item["output"]) for item in items
                         if item.get("type", "").endswith("_call_output")}

    def reply(self, handler, id, call):
        if not call:
            item = dict(type="message", role="assistant",
                        content=[dict(type="output_text", text=FAREWELL)])
        elif isinstance(call.arguments, str):
            item = dict(type="custom_tool_call", call_id=id, name=call.name, input=call.arguments)
        else:
            item = dict(type="function_call", call_id=id, name=call.name,
                        arguments=json.dumps(call.arguments))
        if call and call.namespace:
            item["namespace"] = call.namespace
        if not self.streams:
            return send_json(handler, dict(id="response", output=[{**item, "status": "completed"}]))
        send_events(handler, [dict(type="response.output_item.done", item=item),
                              dict(type="response.completed", response=dict(id="response"))])


class Google:
    PATH = r"/v1beta/models/[^/]+:(streamG|g)enerateContent"

    def __init__(self, request):
        self.tools = {tool["name"]: tool for group in request.get("tools", [])
                      for tool in group.get("functionDeclarations", [])}
        turns = [turn["parts"] for turn in request["contents"] if turn["role"] == "user"]
        self.prompts = [text_of(turn) for turn in turns]
        responses = [part["functionResponse"] for turn in turns for part in turn
                     if "functionResponse" in part]
        self.answered = {re.sub(".*(?=call_)", "", response.get("id", "")):
                         "\n".join(map(str, response["response"].values()))
                         for response in responses}

    def wrap(self, answer):
        return answer

    def reply(self, handler, id, call):
        if not call and "complete_task" in self.tools:  # how a sub-agent ends
            schema = self.tools["complete_task"]["parametersJsonSchema"]
            call = Call("complete_task", example_of(schema))
        part = dict(functionCall=dict(id=id, name=call.name, args=call.arguments)) if call else {
            "text": FAREWELL}
        if "stream" not in handler.path:  # a side question, such as which model to use
            part = dict(text=json.dumps(dict(complexity_reasoning="", complexity_score=90,
                                             reasoning="", model_choice="pro")))
        answer = self.wrap(dict(candidates=[dict(content=dict(role="model", parts=[part]),
                                                 finishReason="STOP")]))
        send_events(handler, [answer]) if "stream" in handler.path else send_json(handler, answer)


class CodeAssist(Google):
    """What Gemini CLI speaks for a Google account: the same, one level down."""

    PATH = r"/v1internal:"

    def __init__(self, request):
        super().__init__(request.get("request", dict(contents=[])))

    def wrap(self, answer):
        return dict(response=answer, currentTier=dict(id="standard-tier"),
                    cloudaicompanionProject="example")


class Model:
    """Serves one agent. It records `tools`, the definition of each that was offered by its name,
    `credentials`, a set of pairs of header and value, and the upstream's `requests`."""

    def __init__(self, test, agent, server=None):
        self.words = WORDS[agent]
        self.scripts, self.tools, self.credentials = [], {}, set()
        self.failures = []
        test.addCleanup(lambda: test.assertFalse(self.failures, "the model failed"))
        server = server or start_upstream(test)
        server.answer = self.answer
        self.url, self.requests = server.url, server.requests

    def script(self, *steps, prompt=None):
        return Script(self, steps, [], prompt)

    def heard(self, text):
        """Whether any request had the text, in a header or in its body."""
        return any(json.dumps(text)[1:-1].encode() in request.body or text in str(request.headers)
                   for request in self.requests)

    def answer(self, handler):
        self.credentials.update((name, handler.headers[name]) for name in CREDENTIAL_HEADERS
                                if name in handler.headers)
        protocol = next((protocol for protocol in (Anthropic, OpenAI, Google, CodeAssist)
                         if re.match(protocol.PATH, handler.path)), None)
        if not protocol or handler.command != "POST":
            return handler.reply(b"{}", 404)
        try:
            request = protocol(json.loads(handler.body))
            self.tools.update(request.tools)
            said = "\n".join(request.prompts) if request.tools else ""
            script = max((script for script in self.scripts if script.prompt in said),
                         key=lambda script: said.rindex(script.prompt), default=None)
            following = script and script.advance(request.answered)
        except Exception as failure:
            self.failures.append(repr(failure))
            return handler.reply(b"{}", 400)
        request.reply(handler, *(following or (f"end{len(self.requests)}", None)))
