using UnityEngine;

namespace Posewire
{
    /// <summary>Between the core's types and Unity's. The numbers are already in Unity's axes.</summary>
    public static class Conversions
    {
        public static Vector3 ToUnity(this System.Numerics.Vector3 v) => new Vector3(v.X, v.Y, v.Z);
        public static Quaternion ToUnity(this System.Numerics.Quaternion q) => new Quaternion(q.X, q.Y, q.Z, q.W);
        public static System.Numerics.Vector2 ToCore(this Vector2 v) => new System.Numerics.Vector2(v.x, v.y);
        public static System.Numerics.Vector3 ToCore(this Vector3 v) => new System.Numerics.Vector3(v.x, v.y, v.z);
        public static System.Numerics.Quaternion ToCore(this Quaternion q) => new System.Numerics.Quaternion(q.x, q.y, q.z, q.w);

        public static System.Numerics.Matrix4x4 ToCore(this Matrix4x4 m) => new System.Numerics.Matrix4x4(
            m.m00, m.m01, m.m02, m.m03, m.m10, m.m11, m.m12, m.m13, m.m20, m.m21, m.m22, m.m23, m.m30, m.m31, m.m32, m.m33);
    }
}
