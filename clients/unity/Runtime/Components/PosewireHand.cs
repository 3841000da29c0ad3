using Posewire.V1;
using UnityEngine;
using UnityEngine.Events;
using Pose = UnityEngine.Pose;

namespace Posewire
{
    /// <summary>Follows the wrist, and drives a rig.</summary>
    public sealed class PosewireHand : TrackedBehaviour
    {
        public const int Palm = 0, Wrist = 1, ThumbTip = 5, IndexTip = 10, JointCount = 26;

        public Side side = Side.Right;
        [Tooltip("In OpenXR's order: palm, wrist, 4 of the thumb, 5 of each finger. Any may be empty.")]
        public Transform[] bones = new Transform[JointCount];
        [Tooltip("For rigs whose bones do not point along +z with +y out of the back of the hand.")] public Vector3 boneRotationOffset;
        [Tooltip("Off, the rig keeps its own bone lengths and only turns.")] public bool moveBones = true;
        public UnityEvent pinchStarted = new UnityEvent(), pinchEnded = new UnityEvent();
        public UnityEvent grabStarted = new UnityEvent(), grabEnded = new UnityEvent();

        bool pinching, grabbing;
        uint id;

        /// <summary>Null while not tracked. It is overwritten by the next result.</summary>
        public Hand Hand { get; private set; }

        /// <summary>In Unity's world, predicted to this frame's display.</summary>
        public Pose Joint(int openXrIndex) =>
            connection.InWorld(Coordinates.OpenXrJoint(connection.Latest.ReferenceFrame, Hand, openXrIndex, connection.PredictionSeconds));

        protected override bool Read(Poses poses)
        {
            Hand = null;
            for (var i = 0; i < poses.Hands.Count; i++)
            {
                var hand = poses.Hands[i];
                if (hand.Side == side && hand.State != TrackState.Lost && (Hand == null || hand.Id == id)) Hand = hand;
            }
            id = Hand?.Id ?? id;
            Switch(ref pinching, Hand != null && Hand.Pinching, pinchStarted, pinchEnded);
            Switch(ref grabbing, Hand != null && Hand.Grabbing, grabStarted, grabEnded);
            return Hand != null;
        }

        protected override void Follow()
        {
            var (wrist, offset) = (Joint(Wrist), Quaternion.Euler(boneRotationOffset));
            transform.SetPositionAndRotation(wrist.position, wrist.rotation);
            for (var step = 0; step < Mathf.Min(bones.Length, JointCount); step++)
            {
                var index = step < 2 && bones.Length > 1 ? 1 - step : step; // the wrist is the palm's parent, so it goes first
                if (!bones[index]) continue;
                var pose = Joint(index);
                bones[index].SetPositionAndRotation(moveBones || index == Wrist ? pose.position : bones[index].position, pose.rotation * offset);
            }
        }
    }
}
