"""Poses in their wire form."""

from typing import NamedTuple

from posewire.geometry.rigid import quaternion_of
from posewire.hands.model.gestures import pointing_ray
from posewire.hands.model.openxr import openxr_joints
from posewire.hands.model.surface import TRIANGLES, surface_vertices
from posewire.tracking.poses import HandPose, ObjectPose, Poses, State, Status
from posewire_client.v1 import poses_pb2 as pb


class Detail(NamedTuple):
    openxr: bool = False
    mesh: bool = False
    searches: bool = False


PLAIN = Detail()
STATE_NUMBERS = {state: getattr(pb, f"TRACK_STATE_{state.name}") for state in State}
_TRIANGLES = TRIANGLES.ravel().tolist()


def read_detail(message: pb.Detail) -> Detail:
    return Detail(message.openxr_joints, message.hand_mesh, message.searches)


def write_poses(poses: Poses, detail: Detail = PLAIN) -> pb.Poses:
    message = pb.Poses(
        sequence=poses.sequence % 2**32,
        capture_time_ns=poses.capture_time_ns,
        reference_frame=pb.REFERENCE_FRAME_WORLD if poses.in_world else pb.REFERENCE_FRAME_CAMERA,
        processing_ms=poses.processing_ms,
        notices=poses.notices,
        world_epoch=poses.world_epoch,
    )
    for hand in poses.hands:
        _write_hand(hand, message, detail)
    for thing in poses.objects:
        _write_object(thing, message)
    for event in poses.events:
        message.events.add(kind=f"EVENT_KIND_{event.kind.name}", hand_id=event.hand_id, object_id=event.object_id)
    for status in poses.searches if detail.searches else ():
        message.searches.add(**{name: getattr(status, name) for name in pb.SearchStatus.DESCRIPTOR.fields_by_name})
    return message


def _write_status(status: Status, message: pb.Hand | pb.TrackedObject) -> None:
    message.id, message.confidence, message.error_m = status.id, status.confidence, status.error_m
    message.state = STATE_NUMBERS[status.state]
    if status.loss_reason:
        message.loss_reason = getattr(pb, f"LOSS_REASON_{status.loss_reason.name}")


def _write_hand(hand: HandPose, result: pb.Poses, detail: Detail) -> None:
    origin, direction = pointing_ray(hand.articulation)
    message = result.hands.add(  # one call is cheaper than extending each field
        side=pb.SIDE_RIGHT if hand.side == "right" else pb.SIDE_LEFT,
        joints=hand.joints.ravel().tolist(),
        velocities=hand.velocities.ravel().tolist(),
        joint_confidences=hand.joint_confidences.tolist(),
        inferred=hand.inferred.tolist(),
        length_m=hand.articulation.length_m,
        length_known=hand.length_known,
        pinch_strength=hand.pinch_strength,
        pinching=hand.pinching,
        grab_strength=hand.grab_strength,
        grabbing=hand.grabbing,
        ray_origin=origin.tolist(),
        ray_direction=direction.tolist(),
    )
    _write_status(hand, message)
    if detail.openxr:
        joints = message.openxr
        for target, values in zip((joints.positions, joints.rotations, joints.radii), openxr_joints(hand.articulation)):
            target.extend(values.ravel().tolist())
    if detail.mesh:
        message.mesh.vertices.extend(surface_vertices(hand.articulation).ravel().tolist())
        message.mesh.triangles.extend(_TRIANGLES)


def _write_object(thing: ObjectPose, result: pb.Poses) -> None:
    message = result.objects.add(
        name=thing.name,
        position=thing.position.tolist(),
        rotation=quaternion_of(thing.frame_from_object),
        velocity=thing.velocity.tolist(),
        angular_velocity=thing.angular_velocity.tolist(),
        held_by=thing.held_by,
    )
    _write_status(thing, message)
