using System;
using System.Collections.Generic;
using System.Numerics;
using Posewire.V1;

namespace Posewire
{
    /// <summary>
    /// Posewire is right-handed and Unity left-handed, so each frame has one axis mirrored: y for a camera, z for the
    /// world and for hand joints (as between OpenXR and Unity), and x for a mesh (as Unity's importers do).
    /// </summary>
    public static class Coordinates
    {
        public const float MaxPredictionSeconds = 0.1f;

        // Two different mirrors make a half turn about the third axis.
        static readonly Quaternion HalfTurnX = new Quaternion(1, 0, 0, 0), HalfTurnY = new Quaternion(0, 1, 0, 0), HalfTurnZ = new Quaternion(0, 0, 1, 0);

        public static Vector3 Point(ReferenceFrame frame, List<float> values, int index = 0) =>
            Mirror(frame, new Vector3(values[3 * index], values[3 * index + 1], values[3 * index + 2]));

        /// <summary>One of a hand's 21 joints, predicted <paramref name="seconds"/> past capture.</summary>
        public static Vector3 Joint(ReferenceFrame frame, Hand hand, int joint, float seconds = 0) =>
            Point(frame, hand.Joints, joint) + Limit(seconds) * Point(frame, hand.Velocities, joint);

        /// <summary>One of the 26 OpenXR joints, with +z along the bone and +y out of the back of the hand.</summary>
        public static (Vector3 Position, Quaternion Rotation) OpenXrJoint(ReferenceFrame frame, Hand hand, int joint, float seconds = 0)
        {
            // The palm and the metacarpals move with the wrist.
            var moving = joint < 2 || (joint >= 6 && joint % 5 == 1) ? 0 : joint - 1 - (joint - 1) / 5;
            var position = Point(frame, hand.Openxr.Positions, joint) + Limit(seconds) * Point(frame, hand.Velocities, moving);
            var rotation = Mirror(frame, Rotation(hand.Openxr.Rotations, joint));
            return (position, frame == ReferenceFrame.World ? rotation : rotation * HalfTurnX);
        }

        /// <summary>The pose for the object's mesh as Unity imports it, predicted <paramref name="seconds"/> past capture.</summary>
        public static (Vector3 Position, Quaternion Rotation) ObjectPose(ReferenceFrame frame, TrackedObject thing, float seconds = 0)
        {
            var turn = Limit(seconds) * new Vector3(thing.AngularVelocity[0], thing.AngularVelocity[1], thing.AngularVelocity[2]);
            var rotation = Rotation(thing.Rotation, 0);
            if (turn.Length() > 1e-6f) rotation = Quaternion.CreateFromAxisAngle(Vector3.Normalize(turn), turn.Length()) * rotation;
            var position = Point(frame, thing.Position) + Limit(seconds) * Point(frame, thing.Velocity);
            return (position, Mirror(frame, rotation) * (frame == ReferenceFrame.World ? HalfTurnY : HalfTurnZ));
        }

        /// <summary>Sets world_from_camera from the world pose of a Unity camera, which looks along +z with +y up.</summary>
        public static void SetCameraPose(Capture capture, Vector3 position, Quaternion rotation)
        {
            var (p, q) = (Mirror(ReferenceFrame.World, position), Quaternion.Normalize(Mirror(ReferenceFrame.World, rotation) * HalfTurnX));
            var pose = capture.WorldFromCamera;
            pose.Clear();
            pose.Position.Add(p.X); pose.Position.Add(p.Y); pose.Position.Add(p.Z);
            pose.Rotation.Add(q.X); pose.Rotation.Add(q.Y); pose.Rotation.Add(q.Z); pose.Rotation.Add(q.W);
            capture.HasWorldFromCamera = true;
        }

        /// <summary>Sets the size, the time, and a pinhole whose principal point counts from the top-left pixel's centre.</summary>
        public static void Describe(Capture capture, int width, int height, Vector2 focal, Vector2 principal, long timeNs)
        {
            (capture.Width, capture.Height, capture.TimeNs) = ((uint)width, (uint)height, timeNs);
            capture.HasTimeNs = capture.HasCalibration = true;
            var lens = capture.Calibration;
            (lens.Fx, lens.Fy, lens.Cx, lens.Cy) = (focal.X, focal.Y, principal.X, principal.Y);
        }

        static float Limit(float seconds) => Math.Clamp(seconds, 0, MaxPredictionSeconds);
        static Quaternion Rotation(List<float> v, int index) => new Quaternion(v[4 * index], v[4 * index + 1], v[4 * index + 2], v[4 * index + 3]);
        static Vector3 Mirror(ReferenceFrame frame, Vector3 v) => frame == ReferenceFrame.World ? new Vector3(v.X, v.Y, -v.Z) : new Vector3(v.X, -v.Y, v.Z);
        static Quaternion Mirror(ReferenceFrame frame, Quaternion q) => frame == ReferenceFrame.World ? new Quaternion(-q.X, -q.Y, q.Z, q.W) : new Quaternion(-q.X, q.Y, -q.Z, q.W);
    }
}
