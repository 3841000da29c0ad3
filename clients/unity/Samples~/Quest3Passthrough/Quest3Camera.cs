using System;
using Meta.XR;
using UnityEngine;
using UnityEngine.Rendering;

namespace Posewire.Samples
{
    /// <summary>Publishes the passthrough camera, and environment depth if an EnvironmentDepthManager is running.</summary>
    [RequireComponent(typeof(FramePublisher))]
    public sealed class Quest3Camera : MonoBehaviour
    {
        static readonly int DepthTexture = Shader.PropertyToID("_EnvironmentDepthTexture");
        static readonly int DepthMatrices = Shader.PropertyToID("_EnvironmentDepthReprojectionMatrices");

        public PassthroughCameraAccess cameraAccess;
        [Tooltip("Match the EnvironmentDepthManager's Remove Hands.")] public bool handsRemovedFromDepth;

        readonly System.Collections.Generic.List<Matrix4x4> matrices = new System.Collections.Generic.List<Matrix4x4>();
        FramePublisher publisher;
        Action<AsyncGPUReadbackRequest> onDepth;
        RenderTexture leftDepth;
        float[] depthValues = Array.Empty<float>();
        DateTime lastTimestamp;
        long depthTimeNs;

        void Awake() => (publisher, onDepth) = (GetComponent<FramePublisher>(), OnDepth);

        void OnDestroy() => Destroy(leftDepth);

        void LateUpdate()
        {
            if (!cameraAccess.IsPlaying || cameraAccess.Timestamp == lastTimestamp || !publisher.Ready) return;
            lastTimestamp = cameraAccess.Timestamp;
            RequestDepth();

            // The image is a centred crop of the sensor, whose principal point counts from the bottom.
            var intrinsics = cameraAccess.Intrinsics;
            Vector2 image = cameraAccess.CurrentResolution, sensor = intrinsics.SensorResolution;
            var scale = Mathf.Max(image.x / sensor.x, image.y / sensor.y);
            var principal = (intrinsics.PrincipalPoint - sensor / 2) * scale + image / 2;
            var timeNs = Clock.NowNs - (DateTime.UtcNow - lastTimestamp).Ticks * 100;
            var flipped = new Vector2(principal.x, image.y - principal.y);
            publisher.SendTexture(cameraAccess.GetTexture(), intrinsics.FocalLength * scale, flipped, cameraAccess.GetCameraPose(), timeNs);
        }

        void RequestDepth()
        {
            var both = Shader.GetGlobalTexture(DepthTexture);
            Shader.GetGlobalMatrixArray(DepthMatrices, matrices);
            if (!both || matrices.Count == 0) return;
            if (!leftDepth) leftDepth = new RenderTexture(both.width, both.height, 0, RenderTextureFormat.RFloat);
            Graphics.Blit(both, leftDepth, 0, 0);
            depthTimeNs = Clock.NowNs;
            AsyncGPUReadback.Request(leftDepth, 0, onDepth); // before the colour's, so it completes first
        }

        void OnDepth(AsyncGPUReadbackRequest request)
        {
            if (request.hasError || publisher.Frame == null) return;
            if (depthValues.Length != request.width * request.height) depthValues = new float[request.width * request.height];
            request.GetData<float>().CopyTo(depthValues);
            ProjectiveDepth.Fill(publisher.Frame.Depth, depthValues, request.width, request.height, matrices[0].ToCore(), depthTimeNs);
            (publisher.Frame.HasDepth, publisher.Frame.Depth.HandsRemoved) = (true, handsRemovedFromDepth);
        }
    }
}
