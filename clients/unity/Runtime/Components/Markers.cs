using System.Collections.Generic;
using Posewire.V1;
using UnityEngine;
using Pose = UnityEngine.Pose;

namespace Posewire
{
    /// <summary>Stand-ins that show a feed before anything else has been set up.</summary>
    sealed class Markers
    {
        readonly List<Transform> spheres = new List<Transform>(), cubes = new List<Transform>();

        public void Show(PosewireConnection connection, bool visible)
        {
            var (poses, seconds, joints, objects) = (connection.Latest, connection.PredictionSeconds, 0, 0);
            for (var i = 0; visible && i < poses.Hands.Count; i++)
                for (var joint = 0; poses.Hands[i].State != TrackState.Lost && joint < 21; joint++)
                {
                    var position = Coordinates.Joint(poses.ReferenceFrame, poses.Hands[i], joint, seconds);
                    Place(spheres, joints++, PrimitiveType.Sphere, 0.014f, connection.InWorld((position, System.Numerics.Quaternion.Identity)));
                }
            for (var i = 0; visible && i < poses.Objects.Count; i++)
                if (poses.Objects[i].State != TrackState.Lost)
                    Place(cubes, objects++, PrimitiveType.Cube, 0.04f, connection.InWorld(Coordinates.ObjectPose(poses.ReferenceFrame, poses.Objects[i], seconds)));
            Hide(spheres, joints);
            Hide(cubes, objects);
        }

        static void Place(List<Transform> pool, int index, PrimitiveType shape, float size, Pose pose)
        {
            if (index == pool.Count) pool.Add(null);
            if (!pool[index])
            {
                pool[index] = GameObject.CreatePrimitive(shape).transform;
                pool[index].localScale = size * Vector3.one;
                Object.Destroy(pool[index].GetComponent("Collider"));
            }
            pool[index].gameObject.SetActive(true);
            pool[index].SetPositionAndRotation(pose.position, pose.rotation);
        }

        static void Hide(List<Transform> pool, int from)
        {
            for (var i = from; i < pool.Count; i++)
                if (pool[i]) pool[i].gameObject.SetActive(false);
        }
    }
}
