"""LoRaWAN's medium access: when nodes transmit and repeat, and what that costs.

Time on the air runs on from step to step. Each step schedules its uplinks, and then settles every
frame that ends before the core stops waiting: it finds whether that frame was received. The other
frames stay in flight.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from thinsense.base.arrays import Bools, Floats, Ints
from thinsense.base.seeds import stream
from thinsense.broker.protocol.messages import ALLOWED_LATENESS_S
from thinsense.edge.assignment import Assignment
from thinsense.edge.links import lora
from thinsense.edge.links.backhaul import Backhaul
from thinsense.edge.links.link import SEQUENCE_SHIFT, Delivery, LinkContext, LinkLayer
from thinsense.edge.links.lorawan_settings import LoraRadio
from thinsense.edge.links.medium import NO_FRAMES, NO_GATEWAY, FrameLoss, RadioFrames, RadioMedium
from thinsense.edge.links.uplink_queue import EMPTY_QUEUE, UplinkQueue
from thinsense.edge.meters import MetersByNode

_RECEIVE_WINDOWS_S = 2
"""A node's second receive window opens this long after its frame ends."""
_SHORTEST_BACK_OFF_S = 1
_LONGEST_BACK_OFF_S = 3
"""After those windows, a node that has no acknowledgement waits between these before it repeats."""
_CROWDED_OVERLAPS = 0.25
"""A frame that can expect more harmful overlaps than this, a loss of 22 %, is better sent late."""
_QUIET_OVERLAPS = 0.02
"""A node that sends late spreads its frames until they can expect only this many, a loss of 2 %."""
_CHANNEL_PRIME = 7919
_BACK_OFF_PRIME = 104729
"""Multiplying by a large odd number turns one draw into others that are as good as independent."""

_PAYLOAD_SIZES = 256
_AIRTIME_S: Floats = lora.airtime_s(
    np.arange(lora.HIGHEST_SF + 1).clip(lora.LOWEST_SF)[:, None],
    np.arange(_PAYLOAD_SIZES) + lora.FRAMING_BYTES,
)
"""The time on air, by spreading factor and payload size."""


@dataclass(frozen=True)
class _Scheduled:
    """Uplinks that have been given a time. The queue's `due_s` is when each next goes on air."""

    queue: UplinkQueue
    tries_left: Ints
    until_s: Floats
    """No frame of the uplink starts later than this."""
    draw: Floats
    """The random number from which its channels and back-offs follow."""

    def only(self, keep: Bools) -> "_Scheduled":
        if keep.all():
            return self
        return _Scheduled(
            self.queue.only(keep), self.tries_left[keep], self.until_s[keep], self.draw[keep]
        )

    def __add__(self, other: "_Scheduled") -> "_Scheduled":
        if not len(self.queue) or not len(other.queue):
            return self if len(self.queue) else other
        return _Scheduled(
            self.queue + other.queue,
            np.concatenate([self.tries_left, other.tries_left]),
            np.concatenate([self.until_s, other.until_s]),
            np.concatenate([self.draw, other.draw]),
        )


class _LastFrames(NamedTuple):
    """Scheduled uplinks after all their repeats so far, and the fate of each one's last frame."""

    scheduled: _Scheduled
    end_s: Floats
    gateway: Ints
    loss: Ints


class _Settlement(NamedTuple):
    """The uplinks whose last frames have been settled, apart from those that are lost."""

    received: UplinkQueue
    gateway: Ints
    """The gateway of each one that was received."""
    unacknowledged: UplinkQueue
    """The confirmed uplinks that go back into their nodes' buffers."""


class LorawanMac(LinkLayer):
    """Carries the uplinks of all LoRaWAN nodes over one medium, for one deployment."""

    def __init__(
        self, radios: Assignment[LoraRadio], context: LinkContext, medium: RadioMedium
    ) -> None:
        super().__init__(radios, context)
        self.medium = medium
        self.coverage = medium.coverage
        self.gateways = self.coverage.gateways
        self._backhaul = Backhaul(self.gateways["gateway"].tolist(), context)

        self._sf = self.coverage.sf
        self._confirmed: Bools = radios.per_node(lambda radio: radio.confirmed, False)
        self._tries = np.where(self._confirmed, radios.per_node(lambda radio: radio.tries), 1)
        self._transmit_w = radios.per_node(lambda radio: radio.voltage * radio.transmit)
        receive_w = radios.per_node(lambda radio: radio.voltage * radio.receive)
        self._empty_windows_j = receive_w * lora.listening_s(self._sf)
        self._acknowledgement_j = receive_w * lora.acknowledgement_s(self._sf)

        layout = context.layout
        own_groups = np.unique(layout.group_of[self.nodes[layout.station_of]])
        self._grids = [layout.grids[group] for group in own_groups]
        self._slot_ends_s = [0] * len(self._grids)
        """When the open slot of each of those grids ends."""
        self._shortest_period_s = np.full(len(self.nodes), np.inf)
        np.minimum.at(self._shortest_period_s, layout.station_of, layout.period_s)

        self._free_s = np.zeros(len(self.nodes))
        """When each node may transmit again, after the frames that are settled."""
        self._settled_s = 0
        self._scheduled = _Scheduled(EMPTY_QUEUE, np.zeros(0, np.int64), np.zeros(0), np.zeros(0))
        self._overlapping = NO_FRAMES
        """The settled frames that may overlap one that is not settled."""
        self.expect_load(np.ones(len(self.nodes)))

    def expect_load(self, sending_share: Floats) -> None:
        """Work out how crowded the medium is for each node, which decides how soon it sends."""
        self._interferers = self.medium.interferers(sending_share)

    def meter_expected(self, meters: MetersByNode, node: Ints, payload_bytes: Ints) -> None:
        """Meter one frame for each uplink, and its acknowledgement if it is confirmed."""
        self._meter_frames(meters, node, payload_bytes, self._confirmed[node])

    def in_flight(self) -> Ints:
        """Return the node of each uplink that is scheduled and not yet settled."""
        return self._scheduled.queue.node

    def carry(
        self, meters: MetersByNode, queue: UplinkQueue, time_s: int, gateways_down: Bools
    ) -> Delivery:
        """Schedule these uplinks, and deliver all that arrive before the core stops waiting."""
        deadline_s = self._deadline_s(time_s)
        waiting = EMPTY_QUEUE
        settlements = []
        if len(queue):
            # A new uplink waits for the repeats that were made, not for all that might have been.
            if time_s > self._settled_s and (self._scheduled.tries_left > 1).any():
                settlements.append(self._settle(meters, time_s, gateways_down))
            waiting = self._schedule(meters, queue, time_s, deadline_s)
        settlements.append(self._settle(meters, deadline_s, gateways_down))

        received, gateways, unacknowledged = zip(*settlements, strict=True)
        encoder = self.context.encoder
        arrived, survives = sum(received, EMPTY_QUEUE).published(encoder, meters, time_s)
        gateway = np.concatenate(gateways)[survives]
        self._backhaul.meter(meters, arrived.node, arrived.payload_bytes, gateway)
        messages = partial(self._backhaul.messages, arrived.uplinks, gateway)
        return Delivery(arrived.uplinks, messages, sum(unacknowledged, waiting))

    # One frame

    def _is_too_long(self, node: Ints, payload_bytes: Ints) -> Bools:
        return np.asarray(payload_bytes > lora.MAX_PAYLOAD_BYTES[self._sf[node] - lora.LOWEST_SF])

    def _airtime_s(self, node: Ints, payload_bytes: Ints) -> Floats:
        column = np.minimum(payload_bytes, _PAYLOAD_SIZES - 1)
        return np.asarray(_AIRTIME_S.take(self._sf[node] * _PAYLOAD_SIZES + column))

    def _spacing_s(self, node: Ints, airtime_s: Floats) -> Floats:
        """Return the least time from the start of a frame to the start of its node's next."""
        by_duty_cycle_s = airtime_s / self.context.lorawan.duty_cycle
        return by_duty_cycle_s.clip(airtime_s + _RECEIVE_WINDOWS_S)

    def _meter_frames(
        self, meters: MetersByNode, node: Ints, payload_bytes: Ints, acknowledged: Bools | bool
    ) -> None:
        airtime_s = self._airtime_s(node, payload_bytes)
        receive_j = np.where(
            acknowledged, self._acknowledgement_j[node], self._empty_windows_j[node]
        )
        meters.link_bytes.add(node, payload_bytes + lora.FRAMING_BYTES)
        meters.airtime_s.add(node, airtime_s)
        meters.radio_j.add(node, self._transmit_w[node] * airtime_s + receive_j)

    # Scheduling

    def _deadline_s(self, time_s: int) -> int:
        """Return when the core stops waiting or, if sooner, when nodes next read.

        No frame can be settled beyond that, since the frames of the next readings are not known.
        """
        self._slot_ends_s = [
            end_s if end_s > time_s else grid.start(grid.slot(time_s) + 1)
            for grid, end_s in zip(self._grids, self._slot_ends_s, strict=True)
        ]
        return min(time_s + ALLOWED_LATENESS_S, *self._slot_ends_s)

    def _sendable(self, meters: MetersByNode, queue: UplinkQueue, time_s: int) -> UplinkQueue:
        """Stamp the uplinks, and drop any whose text has grown too long for its data rate."""
        queue = queue.stamped(self.context.encoder, time_s)
        return queue.dropping(self._is_too_long(queue.node, queue.payload_bytes), meters.lost.link)

    def _schedule(
        self, meters: MetersByNode, queue: UplinkQueue, time_s: int, deadline_s: int
    ) -> UplinkQueue:
        """Schedule each uplink that its node can start within a period, and return the rest."""
        queue = self._sendable(meters, queue, time_s)
        node = queue.node
        airtime_s = self._airtime_s(node, queue.payload_bytes)
        # Every node gets a draw, so that no node's luck depends on which others send.
        draws = stream(self.context.seed, "lorawan", time_s).random((2, len(self.nodes)))
        start_draw, later_draw = draws.take(node, 1)

        earliest_s = max(time_s, self._settled_s)
        spread_s = self._spread_s(node, airtime_s, deadline_s - earliest_s)
        chosen_s = earliest_s + start_draw * spread_s
        tries, queueing_s = self._queue_within_nodes(queue, airtime_s)
        free_s = self._booked_until_s()[node].clip(earliest_s)
        start_s = np.maximum(chosen_s, free_s) + queueing_s

        period_end_s = np.zeros(len(queue))
        period_s = self.context.layout.period_s[queue.uplinks.channel]
        period_end_s[queue.uplinks.uplink] = earliest_s + period_s
        fits = free_s + queueing_s < period_end_s
        until_s = np.maximum(period_end_s, start_s)
        scheduled = _Scheduled(replace(queue, due_s=start_s), tries, until_s, later_draw)
        self._scheduled += scheduled.only(fits)

        # What a confirmed uplink costs is known only once it is settled.
        unconfirmed = fits & ~self._confirmed[node]
        self._meter_frames(meters, node[unconfirmed], queue.payload_bytes[unconfirmed], False)
        waiting = queue.only(~fits)
        return waiting.dropping(self.context.buffer[waiting.node] == 0, meters.lost.duty_cycle)

    def _spread_s(self, node: Ints, airtime_s: Floats, time_left_s: int) -> Floats:
        """Return the span in which each frame starts: in time for its step, unless too crowded."""
        prompt_s = (time_left_s - airtime_s).clip(0)
        vulnerable_s = 2 * airtime_s * self._interferers[node]
        wide_s = np.minimum(vulnerable_s / _QUIET_OVERLAPS, self._shortest_period_s[node])
        return np.where(vulnerable_s > _CROWDED_OVERLAPS * prompt_s, wide_s, prompt_s)

    def _queue_within_nodes(self, queue: UplinkQueue, airtime_s: Floats) -> tuple[Ints, Floats]:
        """Return each uplink's tries, and how long it waits behind its node's older uplinks."""
        tries = self._tries[queue.node]
        queueing_s = np.zeros(len(queue))
        backlog = np.flatnonzero(np.bincount(queue.node)[queue.node] > 1)
        if not len(backlog):
            return tries, queueing_s
        backlog = backlog[np.argsort(queue.made_s[backlog], kind="stable")]
        node = queue.node[backlog]
        # A backlog with room for repeats would never clear. So all but a node's newest uplink get
        # one try, and go back into the buffer if that fails.
        has_newer = pd.Index(node).duplicated(keep="last")
        tries[backlog[has_newer & (self.context.buffer[node] > 0)]] = 1
        longest_try_s = self._spacing_s(node, airtime_s[backlog]) + _LONGEST_BACK_OFF_S
        needed_s = longest_try_s * tries[backlog] - _LONGEST_BACK_OFF_S
        queueing_s[backlog] = pd.Series(needed_s).groupby(node).cumsum().to_numpy() - needed_s
        return tries, queueing_s

    def _booked_until_s(self) -> Floats:
        """Return when each node is sure to be free, however many repeats its uplinks take."""
        scheduled, queue = self._scheduled, self._scheduled.queue
        spacing_s = self._spacing_s(queue.node, self._airtime_s(queue.node, queue.payload_bytes))
        repeats_s = (scheduled.tries_left - 1) * (spacing_s + _LONGEST_BACK_OFF_S)
        last_start_s = np.minimum(queue.due_s + repeats_s, scheduled.until_s)
        booked_s = self._free_s.copy()
        np.maximum.at(booked_s, queue.node, last_start_s + spacing_s)
        return booked_s

    # Settling

    def _settle(self, meters: MetersByNode, until_s: int, gateways_down: Bools) -> _Settlement:
        """Settle every frame that ends by `until_s`, and count the uplinks that are lost."""
        self._settled_s = until_s
        if not len(self._scheduled.queue):
            return _Settlement(EMPTY_QUEUE, EMPTY_QUEUE.node, EMPTY_QUEUE)
        last = self._contend(meters, self._scheduled, gateways_down)
        queue = last.scheduled.queue
        settled = last.end_s <= until_s
        self._scheduled = last.scheduled.only(~settled)
        received = settled & (last.gateway != NO_GATEWAY)
        failed = settled & ~received

        # Only a node that asks for acknowledgements knows of a failure, and can keep the uplink.
        kept = failed & self._confirmed[queue.node] & (self.context.buffer[queue.node] > 0)
        lost = np.flatnonzero(failed & ~kept)
        lost_node, loss = queue.node[lost], last.loss[lost]
        meters.lost.gateway_down.add(lost_node[loss == FrameLoss.GATEWAY_DOWN])
        meters.lost.gateway_busy.add(lost_node[loss == FrameLoss.GATEWAY_BUSY])
        meters.lost.collision.add(lost_node[loss == FrameLoss.COLLISION])
        return _Settlement(
            received=replace(queue, due_s=last.end_s).only(received),
            gateway=last.gateway[received],
            unacknowledged=replace(queue, tried=queue.tried + 1).only(kept),
        )

    def _contend(
        self, meters: MetersByNode, scheduled: _Scheduled, gateways_down: Bools
    ) -> _LastFrames:
        """Put the frames on the medium up to `_settled_s`, with the repeats that they lead to.

        A repeat can spoil a frame that had seemed safe, so repeats are added until none is due.
        """
        # The loop moves each uplink on to its next frame in place.
        queue = scheduled.queue
        queue = replace(queue, due_s=queue.due_s.copy(), tried=queue.tried.copy())
        scheduled = replace(scheduled, queue=queue, tries_left=scheduled.tries_left.copy())
        airtime_s = self._airtime_s(queue.node, queue.payload_bytes)
        spacing_s = self._spacing_s(queue.node, airtime_s)
        gateway, loss = np.full((2, len(queue)), NO_GATEWAY)
        earlier = self._overlapping

        while True:
            frames = self._next_frames(scheduled, airtime_s)
            begun = frames.start_s < self._settled_s
            settled = frames.end_s <= self._settled_s
            outcomes = self.medium.receive(frames.only(begun) + earlier, gateways_down)
            gateway[begun], loss[begun] = (outcome[: begun.sum()] for outcome in outcomes)
            failed = settled & (gateway == NO_GATEWAY)
            repeated, repeat_s = self._repeats(scheduled, failed, spacing_s)
            if not len(repeated):
                break
            self._meter_confirmed(meters, queue, repeated, gateway)
            earlier += frames.take(repeated)
            queue.due_s[repeated] = repeat_s
            queue.tried[repeated] += 1
            scheduled.tries_left[repeated] -= 1

        confirmed = np.flatnonzero(settled & self._confirmed[queue.node])
        self._meter_confirmed(meters, queue, confirmed, gateway)
        np.maximum.at(self._free_s, queue.node[settled], (frames.start_s + spacing_s)[settled])
        first_unsettled_s = frames.start_s[~settled].min(initial=np.inf)
        self._overlapping = earlier.only(earlier.end_s > first_unsettled_s)
        self._overlapping += frames.only(settled & (frames.end_s > first_unsettled_s))
        return _LastFrames(scheduled, frames.end_s, gateway, loss)

    def _next_frames(self, scheduled: _Scheduled, airtime_s: Floats) -> RadioFrames:
        """Return each uplink's next frame, on a radio channel that is random for each try."""
        queue, channels = scheduled.queue, self.context.lorawan.channels
        draw = scheduled.draw * (1 + _CHANNEL_PRIME * queue.tried)
        draw += SEQUENCE_SHIFT * queue.uplinks.sequence
        channel = (draw * channels).astype(np.int64) % channels
        return RadioFrames(queue.node, channel, queue.due_s, queue.due_s + airtime_s)

    def _repeats(
        self, scheduled: _Scheduled, failed: Bools, spacing_s: Floats
    ) -> tuple[Ints, Floats]:
        """Return the failed uplinks that have a try and time left, and when each repeats."""
        queue = scheduled.queue
        which = np.flatnonzero(failed & (scheduled.tries_left > 1))
        draw = scheduled.draw[which] * _BACK_OFF_PRIME * (queue.tried[which] + 1) % 1
        back_off_s = np.interp(draw, (0, 1), (_SHORTEST_BACK_OFF_S, _LONGEST_BACK_OFF_S))
        start_s = queue.due_s[which] + spacing_s[which] + back_off_s
        in_time = start_s < scheduled.until_s[which]
        return which[in_time], start_s[in_time]

    def _meter_confirmed(
        self, meters: MetersByNode, queue: UplinkQueue, which: Ints, gateway: Ints
    ) -> None:
        node = queue.node[which]
        self._meter_frames(meters, node, queue.payload_bytes[which], gateway[which] != NO_GATEWAY)
        meters.retries.add(node, queue.tried[which] > 0)
