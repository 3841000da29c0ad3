"""Publish frames to a Posewire server, and get hand and object poses back."""

from posewire_client.aio import AsyncClient, AsyncPublisher
from posewire_client.client import Client
from posewire_client.connection import ServerError
from posewire_client.frames import color_image, depth_image, pose
from posewire_client.publisher import Publisher
from posewire_client.results import Event, Hand, Poses, TrackedObject
from posewire_client.v1.frame_pb2 import Frame

__all__ = [
    "AsyncClient",
    "AsyncPublisher",
    "Client",
    "Event",
    "Frame",
    "Hand",
    "Poses",
    "Publisher",
    "ServerError",
    "TrackedObject",
    "color_image",
    "depth_image",
    "pose",
]
