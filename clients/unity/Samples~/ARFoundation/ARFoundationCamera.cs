using Posewire.V1;
using Unity.Collections;
using UnityEngine;
using UnityEngine.XR.ARFoundation;
using UnityEngine.XR.ARSubsystems;
using Pose = UnityEngine.Pose;

namespace Posewire.Samples
{
    /// <summary>Publishes a phone's rear camera, and its depth if it has any. Nothing is mirrored.</summary>
    [RequireComponent(typeof(FramePublisher))]
    public sealed class ARFoundationCamera : MonoBehaviour
    {
        public ARCameraManager cameraManager;
        public AROcclusionManager occlusionManager;

        FramePublisher publisher;
        long clockFromCameraNs = long.MaxValue;

        void OnEnable()
        {
            publisher = GetComponent<FramePublisher>();
            cameraManager.frameReceived += OnFrame;
        }

        void OnDisable() => cameraManager.frameReceived -= OnFrame;

        void OnFrame(ARCameraFrameEventArgs args)
        {
            if (!publisher.Ready || !cameraManager.TryGetIntrinsics(out var intrinsics) || !cameraManager.TryAcquireLatestCpuImage(out var image)) return;
            using (image)
            {
                // The camera's clock has its own zero; the quickest delivery so far bounds the difference.
                var cameraNs = (long)(image.timestamp * 1e9);
                clockFromCameraNs = System.Math.Min(clockFromCameraNs, Clock.NowNs - cameraNs);
                var (timeNs, pose) = (cameraNs + clockFromCameraNs, SensorPose());
                var shrink = Mathf.CeilToInt((float)image.width / publisher.maxWidth);
                var size = new Vector2Int(image.width / shrink, image.height / shrink);
                var conversion = new XRCpuImage.ConversionParams(image, TextureFormat.RGBA32) { outputDimensions = size };
                using var rgba = new NativeArray<byte>(4 * size.x * size.y, Allocator.Temp, NativeArrayOptions.UninitializedMemory);
                image.Convert(conversion, new NativeSlice<byte>(rgba));
                var scale = (float)size.x / intrinsics.resolution.x;
                publisher.DescribeColor(size.x, size.y, intrinsics.focalLength * scale, Scaled(intrinsics.principalPoint, scale), pose, timeNs);
                AddDepth(intrinsics, timeNs);
                publisher.SendRgba(rgba, firstRowIsTop: true);
            }
        }

        /// <summary>Unity's camera turns with the screen, while the sensor's image is always landscape-left.</summary>
        Pose SensorPose()
        {
            var orientation = Screen.orientation;
            var roll = orientation == ScreenOrientation.Portrait ? -90 : orientation == ScreenOrientation.PortraitUpsideDown ? 90 : orientation == ScreenOrientation.LandscapeRight ? 180 : 0;
            return new Pose(cameraManager.transform.position, cameraManager.transform.rotation * Quaternion.Euler(0, 0, roll));
        }

        void AddDepth(XRCameraIntrinsics intrinsics, long timeNs)
        {
            if (!occlusionManager || !occlusionManager.TryAcquireEnvironmentDepthCpuImage(out var image)) return;
            using (image)
            {
                // Depth spans the colour image's width; on Android it is a centred, wider crop.
                var (depth, plane, scale) = (publisher.Frame.Depth, image.GetPlane(0), (float)image.width / intrinsics.resolution.x);
                var principal = Scaled(intrinsics.principalPoint, scale) + new Vector2(0, (image.height - intrinsics.resolution.y * scale) / 2);
                Coordinates.Describe(depth.Capture, image.width, image.height, (intrinsics.focalLength * scale).ToCore(), principal.ToCore(), timeNs);
                var isFloat = image.format == XRCpuImage.Format.DepthFloat32;
                (depth.Encoding, depth.MetresPerUnit) = isFloat ? (DepthEncoding.Float32, 1.0) : (DepthEncoding.Uint16, 0.001);
                depth.Capture.RowStrideBytes = (uint)plane.rowStride;
                depth.Data.Clear();
                depth.Data.Extend(plane.data.Length);
                NativeArray<byte>.Copy(plane.data, depth.Data.Storage, plane.data.Length);
                publisher.Frame.HasDepth = depth.HasCapture = depth.AlignedToColor = true;
            }
        }

        static Vector2 Scaled(Vector2 principal, float scale) => (principal + 0.5f * Vector2.one) * scale - 0.5f * Vector2.one;
    }
}
