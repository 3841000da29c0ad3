using System;
using System.Numerics;
using System.Runtime.InteropServices;
using Posewire.V1;

namespace Posewire
{
    /// <summary>A depth buffer as a GPU holds it, such as Quest 3's environment depth, turned into millimetres.</summary>
    public static class ProjectiveDepth
    {
        /// <param name="buffer">Values from 0 to 1, bottom row first.</param>
        /// <param name="clipFromWorld">From Unity's world to OpenGL clip space, with M11 to M14 as the row for x.</param>
        public static void Fill(DepthImage depth, ReadOnlySpan<float> buffer, int width, int height, Matrix4x4 clipFromWorld, long timeNs)
        {
            // The row for w measures distance along the camera's axis; the rows for x and y are its other axes, sheared.
            var m = clipFromWorld;
            var (x, y, z, forward) = (new Vector3(m.M11, m.M12, m.M13), new Vector3(m.M21, m.M22, m.M23), new Vector3(m.M31, m.M32, m.M33), new Vector3(m.M41, m.M42, m.M43));
            var (shiftX, shiftY) = (Vector3.Dot(x, forward), Vector3.Dot(y, forward));
            var (right, up) = (x - shiftX * forward, y - shiftY * forward);
            var focal = new Vector2(right.Length() * width / 2, up.Length() * height / 2);
            var principal = new Vector2((1 + shiftX) * width / 2 - 0.5f, (1 - shiftY) * height / 2 - 0.5f);
            var position = -m.M44 * forward - (m.M14 - shiftX * m.M44) * right / right.LengthSquared() - (m.M24 - shiftY * m.M44) * up / up.LengthSquared();
            (right, up) = (Vector3.Normalize(right), Vector3.Normalize(up));
            var axes = new Matrix4x4(right.X, right.Y, right.Z, 0, up.X, up.Y, up.Z, 0, forward.X, forward.Y, forward.Z, 0, 0, 0, 0, 1);
            Coordinates.Describe(depth.Capture, width, height, focal, principal, timeNs);
            Coordinates.SetCameraPose(depth.Capture, position, Quaternion.CreateFromRotationMatrix(axes));
            depth.HasCapture = depth.Capture.BottomUp = true;
            (depth.Encoding, depth.MetresPerUnit, depth.AlignedToColor) = (DepthEncoding.Uint16, 0.001, false);

            // Clip z over w is a + b / distance.
            var a = Vector3.Dot(z, forward);
            var b = m.M34 - a * m.M44;
            depth.Data.Clear();
            var millimetres = MemoryMarshal.Cast<byte, ushort>(depth.Data.Extend(2 * width * height));
            for (var i = 0; i < millimetres.Length; i++)
            {
                var value = 1000 * b / (2 * buffer[i] - 1 - a);
                millimetres[i] = buffer[i] > 0 && buffer[i] < 1 && value > 0 && value < ushort.MaxValue ? (ushort)(value + 0.5f) : (ushort)0;
            }
        }
    }
}
