"""Addresses, logins and TLS. No secret is ever shown or stored."""

import os
import subprocess
from pathlib import Path

import pytest

from holdtrue.tables.feeds.address import Address
from tests.rules.live.brokers.checks import OUT, findings, readings, rules, violators
from tests.rules.live.brokers.servers import program, reserved_port

SECRET = "s3same0pen"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """Self-signed certificates, of which the client's has a locked key, and Mosquitto's file of passwords."""
    folder = tmp_path_factory.mktemp("keys")
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -addext subjectAltName=IP:127.0.0.1"
    for name, lock in (("server", "-nodes"), ("client", f"-passout pass:{SECRET}key")):
        files = f"-subj /CN={name} -keyout {name}.key -out {name}.pem {lock}"
        subprocess.run([program("openssl"), *request.split(), *files.split()], cwd=folder, check=True)
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", "passwords", "ann", SECRET], cwd=folder, check=True)
    return folder


@pytest.fixture
def secured(unstarted, keys):
    """Its second port is open to the test's own publisher."""
    with reserved_port() as holder:
        port = holder.getsockname()[1]
        unstarted.start(
            f"listener {port} 127.0.0.1",
            *(f"cafile {keys}/client.pem", f"certfile {keys}/server.pem", f"keyfile {keys}/server.key"),
            *("require_certificate true", "allow_anonymous false", f"password_file {keys}/passwords"),
        )
        yield f"mqtts://127.0.0.1:{port}/in"


@pytest.fixture
def login(keys):
    files = {"ca.file": keys / "server.pem", "cert.file": keys / "client.pem", "key.file": keys / "client.key"}
    return {"username": "ann", "password": SECRET, "key.password": f"{SECRET}key", **files}


@pytest.fixture
def export(monkeypatch):
    def export(family, settings):
        for name, value in settings.items():
            monkeypatch.setenv(f"HOLDTRUE_{family}_{name.upper().replace('.', '_')}", str(value))

    return export


@pytest.fixture
def nowhere():
    with reserved_port() as holder:
        yield "{}:{}".format(*holder.getsockname())


@pytest.fixture
def refusal(holdtrue, folder):
    def refusal(*arguments):
        status, output, errors = holdtrue("check", rules(), *arguments)
        assert status == 2
        assert SECRET not in output + errors
        assert_nothing_holds_the_secret()
        return errors

    return refusal


def assert_nothing_holds_the_secret():
    assert not [file for file in Path().rglob("*") if file.is_file() and SECRET.encode() in file.read_bytes()]


@pytest.mark.parametrize("place", ["environment", "file"])
def test_a_login_over_tls(place, secured, unstarted, login, export, start, tmp_path_factory):
    if place == "file":
        file = tmp_path_factory.mktemp("settings") / "mqtt.properties"
        file.write_text("# ours\n\n" + "".join(f"{n} = {v}\n" for n, v in (login | {"username": "bob"}).items()))
        login = {"config": file, "username": "ann"}
    export("MQTT", login)
    check = start(rules(), secured, "--state", "state", "--idle", "never", *OUT).listening()
    unstarted.publish(readings(range(3000)))
    assert check.wait_for(lambda: len(findings()) >= 2999).stop() == 1
    assert violators(findings()) == list(range(3000))  # a stop checks the last record too
    assert_nothing_holds_the_secret()


@pytest.mark.filterwarnings("ignore:unclosed <ssl.SSLSocket:ResourceWarning")  # paho's, after a failed handshake
@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"password": f"{SECRET}!"}, "refused the connection: Not authorized"),
        ({"ca.file": ""}, "is not trusted: self"),
        ({"ca.file": "absent.pem"}, "cannot load MQTT's ca.file: No such file"),
        ({"key.password": SECRET}, "cannot load MQTT's cert.file and key.file"),
        ({"key.password": ""}, "cannot load MQTT's cert.file and key.file"),
        ({"username": ""}, "have a password, but no username"),
        ({"pasword": SECRET}, "HOLDTRUE_MQTT_PASWORD: error: mqtts:// has no such setting\n  help: did you mean"),
        ({"password": SECRET + os.fsdecode(b"\xff")}, "HOLDTRUE_MQTT_PASSWORD: error: the value is not UTF-8"),
    ],
)
def test_a_wrong_login(change, reason, secured, login, export, refusal):
    export("MQTT", login | change)
    assert reason in refusal(secured, "--state", "state")


def test_a_login_that_is_meant_for_tls_is_not_sent_without(nowhere, login, export, refusal):
    export("MQTT", login)
    assert "is not encrypted" in refusal(f"mqtt://{nowhere}/in")


def test_a_port_that_wants_tls(secured, start):
    assert start(rules(), secured.replace("mqtts", "mqtt")).says("does the broker want TLS").stop() == 3


@pytest.mark.slow
def test_kafka_does_tls_by_its_settings(secured, export, start):
    """The mock has no TLS, but Mosquitto's port is as good for the handshake."""
    export("KAFKA", {"security.protocol": "ssl"})
    start(rules(), secured.replace("mqtts", "kafka")).says("certificate verify failed").stop()


@pytest.mark.slow
def test_a_login_that_kafka_does_not_take(kafka, export, refusal):
    sasl = {"sasl.mechanism": "PLAIN", "sasl.username": "ann", "sasl.password": SECRET}
    export("KAFKA", {"security.protocol": "sasl_plaintext", "debug": "all", **sasl})
    assert "SASL" in refusal(kafka.address(), "--state", "state")


@pytest.mark.parametrize(
    "settings",
    [
        {"sasl.pasword": SECRET},
        {"sasl.password": SECRET, "security.protocol": SECRET},
        {"sasl.jaas.config": f"PlainLoginModule required password='{SECRET}';"},
        {"security.protocol": "ssl", "ssl.key.pem": SECRET},
    ],
)
def test_wrong_settings_for_kafka(settings, nowhere, export, refusal):
    export("KAFKA", settings)
    assert "setting" in refusal(f"kafka://{nowhere}/in")


@pytest.mark.parametrize("scheme", ["mqtt", "kafka"])
@pytest.mark.parametrize("line", [SECRET, f"{SECRET}==", f"={SECRET}", f"password: {SECRET}"])
def test_a_wrong_line_is_shown_by_its_number(scheme, line, nowhere, export, refusal, tmp_path_factory):
    (file := tmp_path_factory.mktemp("settings") / "login").write_text(f"# ours\n{line}\n")
    export(scheme.upper(), {"config": file})
    assert refusal(f"{scheme}://{nowhere}/in").startswith(f"{file}:2: error:")


@pytest.mark.parametrize("as_output", [False, True])
@pytest.mark.parametrize(
    ("address", "reason"),
    [
        ("mqtt://ann:{secret}@{place}/in", "may hold no login"),
        ("ws://ann:{secret}@{place}", "may hold no login"),
        ("amqp://ann:{secret}@{place}/in", "ann:...@"),
        ("kafka://ann:a/b={secret}@{place}/in", "may hold no login"),
        ("mqtt://{place}/in?password={secret}", "has no option 'password'"),
        ("mqtt://{place}", "must read mqtt://HOST[:PORT]/TOPIC"),
        ("mqtt://{place}00/in", "must read"),
        ("mqtt://{place}/a%00", "only printable characters"),
        ("kafka://{place}/^in.*", "only letters, digits"),
        ("kafka://{place}/in?start=", "needs a value"),
    ],
)
def test_a_wrong_address(address, reason, as_output, nowhere, refusal):
    Path("data.jsonl").touch()
    before = ("data.jsonl", "-o") if as_output else ()
    assert reason in refusal(*before, address.format(secret=SECRET, place=nowhere))


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("mqtt://{0}/$share/g/in", "shared subscription"),
        ("kafka://{0}/in?start=now", "earliest or latest"),
        ("mqtt://{0}/in -o mqtt://{0}/out/#", "has a wildcard"),
        ("mqtt://{0}/in -o kafka://{0}/out?group=g", "only for reading"),
        ("mqtt://{0}/a/#/b", "not a topic or filter"),
    ],
)
def test_an_address_that_does_not_suit(arguments, reason, mqtt, refusal):
    assert reason in refusal(*arguments.format(f"127.0.0.1:{mqtt.port}").split())


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("MQTT://broker/plant/+/#?client=a", "mqtt://broker:1883/plant/+/#"),
        ("mqtts://[::1]/a%40b", "mqtts://[::1]:8883/a@b"),
        ("wss://broker/a/b?path=/ws", "wss://broker:443/a/b"),
        ("kafka://a,b:1/in?group=g", "kafka://a:9092,b:1/in"),
    ],
)
def test_an_address_in_full(given, shown):
    assert str(Address.parsed(given)) == shown
