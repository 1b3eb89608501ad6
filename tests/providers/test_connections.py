"""What lies between botwell and a server: open files, proxies, certificates, and a process that is suspended."""

import importlib.util
import os
import signal
import socket
import sys
import threading
import time

import pytest

from botwell.providers.connections import NoReply, Server
from botwell.providers.servers import connect
from botwell.record import Model
from tests.driver import THREE, Finished, wait_for
from tests.providers.test_servers import ask, request_to
from tests.standin import NAMES, Reply

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits and signals")


def finish(process):
    out, err = process.communicate(timeout=120)
    assert process.returncode == 0, out + err
    return Finished(0, out, err)


@posix_only
def test_a_low_limit_on_open_files_loses_nothing(botwell, server):
    import resource

    server.script = lambda asked: server.answer(asked, delay=0.3 * (asked.kind == "review"))
    process = botwell.spawn(
        *("--models", *NAMES, "--questions", 2),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100)),
    )
    run = finish(process)
    assert not [call for call in run.data["record"]["calls"] if "error" in call]
    assert len(server.calls("review")) == 2 * 9 * 8
    assert (run.folder / "report.html").exists()


def test_a_run_leaves_no_connection_open(botwell, server, monkeypatch):
    opened, get_request = [], server.get_request

    def accept():
        connection, address = get_request()
        opened.append(connection)
        return connection, address

    monkeypatch.setattr(server, "get_request", accept)
    botwell(*THREE)
    assert opened
    wait_for(lambda: all(connection.fileno() == -1 for connection in opened), seconds=10)


@posix_only
def test_replies_that_arrive_while_the_process_is_suspended_are_kept(botwell, server):
    is_suspended = threading.Event()

    def held(asked):
        if asked.kind == "essay":
            is_suspended.wait(30)

    server.script = held
    process = botwell.spawn(*THREE, "--timeout", 2)
    wait_for(lambda: len(server.calls("essay")) == 3)
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    is_suspended.set()
    time.sleep(3.2)
    process.send_signal(signal.SIGCONT)
    run = finish(process)
    assert len(server.calls("essay")) == 3
    assert len(run.grades) == 6
    answers = [call for call in run.data["record"]["calls"] if call["key"]["kind"] == "essay"]
    assert [call.get("latency") for call in answers] == [None] * 3


def test_a_server_that_cannot_be_reached_is_down_and_cannot_bill(other_server):
    other_server.shutdown()
    other_server.server_close()
    call = ask(other_server, None).call
    assert (call.error.kind, call.cost, call.possibly_billed) == ("down", 0, False)


def test_a_connection_that_breaks_after_the_request_may_be_billed(other_server):
    call = ask(other_server, Reply(raw=lambda socket: None)).call
    assert (call.error.kind, call.cost, call.possibly_billed) == ("transient", None, True)


def test_a_connection_that_breaks_before_the_request_has_left_cannot_bill():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=lambda: listener.accept()[0].close()).start()
        model = Model("alder", "alder", f"http://127.0.0.1:{listener.getsockname()[1]}/v1")
        call = connect([model])["alder"].ask(request_to(model, "more than a socket holds " * 10**6)).call
    assert (call.error.kind, call.cost, call.possibly_billed) == ("transient", 0, False)


def test_a_deadline_that_passes_while_connecting_cannot_bill():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(NoReply) as raised:
        Server(f"https://127.0.0.1:{silent.getsockname()[1]}/v1").call("/chat/completions", {}, seconds=0.2)
    assert raised.value.failure.kind == "down"
    assert not raised.value.was_sent


@pytest.mark.parametrize("scheme", ["socks5", "ftp"])
def test_an_unusable_proxy_is_one_message_before_any_call(botwell, server, monkeypatch, scheme):
    if scheme == "socks5" and importlib.util.find_spec("socks"):
        pytest.skip("SOCKS is installed, and so usable")
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://me:hunter2@127.0.0.1:9")
    said = botwell(*THREE, status=2).said
    assert said.count("ALL_PROXY") == 1
    assert "hunter2" not in said
    assert not server.asked


@pytest.mark.parametrize("content", [None, "not a certificate"])
def test_a_wrong_file_of_certificates_is_one_message_before_any_call(botwell, monkeypatch, tmp_path, content):
    if content:
        (tmp_path / "roots.pem").write_text(content)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", "roots.pem")
    monkeypatch.setenv("OPENROUTER_BASE_URL", "https://127.0.0.1:9/v1")
    assert botwell(*THREE, status=2).said.count("roots.pem is not a readable file") == 1
