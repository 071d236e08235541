"""From what the user typed to a feed or an outlet. A broker's library is imported only when it is named."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from holdtrue.core import UsageError, imported
from holdtrue.tables.feeds.address import Address, is_address
from holdtrue.tables.feeds.feed import Feed, IsHeader, Notify
from holdtrue.tables.feeds.files import FileFeed
from holdtrue.tables.feeds.outlets import Outlet, TopicOutlet
from holdtrue.tables.feeds.pipes import PipeFeed, is_pipe

if TYPE_CHECKING:
    from holdtrue.tables.feeds.kafka.member import KafkaMember


def open_feed(
    given: str, is_header: IsHeader, notify: Notify, *, follow: bool, lasting: bool = False, begun: bool = False
) -> Feed:
    """A `lasting` feed is to be resumed by a later process. For `begun`, see PipeFeed."""
    if not is_address(given):
        return (
            PipeFeed(given, is_header, follow=follow, begun=begun)
            if is_pipe(given)
            else FileFeed(given, is_header, notify, follow=follow)
        )
    address = _with_its_library(given)
    if address.scheme != "kafka":
        from holdtrue.tables.feeds.mqtt.subscriber import MqttFeed

        return MqttFeed(address, notify, lasting=lasting)
    if names_a_group(given):
        raise UsageError(f"{address} cannot be shared out among a group here", hint="leave out group=")
    from holdtrue.tables.feeds.kafka.reader import KafkaFeed

    return KafkaFeed(address, notify)


def names_a_group(given: str) -> bool:
    return is_address(given) and "group" in Address.parsed(given).options


def join_group(given: str, notify: Notify) -> KafkaMember:
    address = _with_its_library(given)
    from holdtrue.tables.feeds.kafka.member import KafkaMember

    return KafkaMember(address, notify)


def open_topic(given: str, notify: Notify, give_up: Callable[[], bool], rescue: Outlet | None) -> Outlet:
    address = _with_its_library(given)
    if address.scheme == "kafka":
        from holdtrue.tables.feeds.kafka.publisher import KafkaPublisher

        return TopicOutlet(str(address), KafkaPublisher(address, notify), give_up, rescue)
    from holdtrue.tables.feeds.mqtt.publisher import MqttPublisher

    return TopicOutlet(str(address), MqttPublisher(address, notify), give_up, rescue)


def _with_its_library(given: str) -> Address:
    address = Address.parsed(given)
    module, extra = ("confluent_kafka", "kafka") if address.scheme == "kafka" else ("paho.mqtt.client", "mqtt")
    imported(module, extra=extra, needed_by=f"{address.scheme}://")
    return address
