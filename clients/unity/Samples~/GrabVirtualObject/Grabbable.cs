using UnityEngine;

namespace Posewire.Samples
{
    /// <summary>Pinch within reach of this object to pick it up; it follows the hand until the pinch ends.</summary>
    public sealed class Grabbable : MonoBehaviour
    {
        public PosewireHand hand;
        public float reachMetres = 0.08f;

        Pose heldAt;
        bool held;

        void OnEnable()
        {
            hand.pinchStarted.AddListener(PickUp);
            hand.pinchEnded.AddListener(Drop);
        }

        void OnDisable()
        {
            hand.pinchStarted.RemoveListener(PickUp);
            hand.pinchEnded.RemoveListener(Drop);
            Drop();
        }

        void LateUpdate()
        {
            if (!held) return;
            var pose = heldAt.GetTransformedBy(Grip());
            transform.SetPositionAndRotation(pose.position, pose.rotation);
        }

        Pose Grip() => new Pose((hand.Joint(PosewireHand.ThumbTip).position + hand.Joint(PosewireHand.IndexTip).position) / 2, hand.Joint(PosewireHand.Palm).rotation);

        void PickUp()
        {
            var grip = Grip();
            var inverse = Quaternion.Inverse(grip.rotation);
            held = Vector3.Distance(grip.position, transform.position) < reachMetres;
            heldAt = new Pose(inverse * (transform.position - grip.position), inverse * transform.rotation);
        }

        void Drop() => held = false;
    }
}
