using System;
using System.Collections.Generic;
using Posewire.V1;
using Unity.Collections;
using UnityEngine;
using UnityEngine.Experimental.Rendering;
using UnityEngine.Rendering;
using UnityEngine.XR;
using Pose = UnityEngine.Pose;

namespace Posewire
{
    /// <summary>Makes its connection a publisher. A camera script gives it images; see the samples.</summary>
    [RequireComponent(typeof(PosewireConnection))]
    public sealed class FramePublisher : MonoBehaviour
    {
        [Range(0, 8)] public int maxHands = 2;
        [Tooltip("Empty for the server's whole library.")] public string[] objects = Array.Empty<string>();
        [Tooltip("A Hand.LengthM from earlier, or 0 to learn it.")] public float handLengthMetres;
        [Tooltip("Larger textures are scaled down.")] public int maxWidth = 960;
        [Range(50, 100)] public int jpegQuality = 85;

        readonly List<XRInputSubsystem> inputs = new List<XRInputSubsystem>();
        PosewireConnection connection;
        Action<AsyncGPUReadbackRequest> onReadback;
        RenderTexture scaled;
        bool reading;
        long lastTimeNs;
        uint worldEpoch;

        /// <summary>False while the last frame is still on its way; skip this one.</summary>
        public bool Ready => !reading && connection.Publisher != null && connection.Publisher.Ready;

        /// <summary>Depth that is put here, with HasDepth set, goes out once with the next colour image.</summary>
        public Frame Frame => connection.Publisher?.Frame;

        /// <param name="principal">Like <paramref name="focal"/>, in the texture's pixels, from its top-left corner.</param>
        /// <param name="cameraPose">In Unity's world, at <paramref name="timeNs"/> on <see cref="Clock"/>.</param>
        public void SendTexture(Texture texture, Vector2 focal, Vector2 principal, Pose cameraPose, long timeNs)
        {
            if (!Ready) return;
            var scale = Mathf.Min(1f, (float)maxWidth / texture.width);
            var (width, height) = (Mathf.RoundToInt(texture.width * scale), Mathf.RoundToInt(texture.height * scale));
            if (!scaled || scaled.width != width || scaled.height != height)
            {
                Destroy(scaled);
                scaled = new RenderTexture(width, height, 0, RenderTextureFormat.ARGB32);
            }
            Graphics.Blit(texture, scaled);
            DescribeColor(width, height, focal * scale, principal * scale - 0.5f * Vector2.one, cameraPose, timeNs);
            reading = true;
            AsyncGPUReadback.Request(scaled, 0, TextureFormat.RGBA32, onReadback);
        }

        /// <summary>For pixels that are already on the CPU: call this, then <see cref="SendRgba"/>.</summary>
        public void DescribeColor(int width, int height, Vector2 focal, Vector2 principal, Pose cameraPose, long timeNs)
        {
            Coordinates.Describe(Frame.Color.Capture, width, height, focal.ToCore(), principal.ToCore(), timeNs);
            Coordinates.SetCameraPose(Frame.Color.Capture, cameraPose.position.ToCore(), cameraPose.rotation.ToCore());
            Frame.HasColor = Frame.Color.HasCapture = true;
            Frame.WorldEpoch = worldEpoch;
        }

        /// <summary>Unity's JPEG encoder takes the first row for the bottom, as textures have it.</summary>
        public void SendRgba(NativeArray<byte> pixels, bool firstRowIsTop = false)
        {
            var capture = Frame.Color.Capture;
            if (!Frame.HasColor || capture.TimeNs <= lastTimeNs) return;
            using var jpeg = ImageConversion.EncodeNativeArrayToJPG(pixels, GraphicsFormat.R8G8B8A8_UNorm, capture.Width, capture.Height, 0, jpegQuality);
            Frame.Color.Data.Clear();
            Frame.Color.Data.Extend(jpeg.Length);
            NativeArray<byte>.Copy(jpeg, Frame.Color.Data.Storage, jpeg.Length);
            (Frame.Color.Encoding, capture.BottomUp) = (ColorEncoding.Jpeg, firstRowIsTop);
            if (!connection.Publisher.TrySend()) return;
            (lastTimeNs, Frame.HasDepth) = (capture.TimeNs, false);
        }

        /// <summary>Call it when you move the XR origin yourself. The runtime's recentring is noticed.</summary>
        public void WorldMoved() => worldEpoch++;

        internal FeedOptions Options(string feed)
        {
            var options = new FeedOptions { Feed = feed, MaxHands = (uint)maxHands, HasMaxHands = true, HasDetail = true };
            (options.HandLengthM, options.HasHandLengthM) = (handLengthMetres, handLengthMetres > 0);
            options.Objects.AddRange(objects);
            options.Detail.OpenxrJoints = true;
            return options;
        }

        void Awake() => (connection, onReadback) = (GetComponent<PosewireConnection>(), OnReadback);

        void Start()
        {
            SubsystemManager.GetSubsystems(inputs);
            foreach (var input in inputs) input.trackingOriginUpdated += OnRecentred;
        }

        void OnDestroy()
        {
            foreach (var input in inputs) input.trackingOriginUpdated -= OnRecentred;
            Destroy(scaled);
        }

        void OnRecentred(XRInputSubsystem input) => WorldMoved();

        void OnReadback(AsyncGPUReadbackRequest request)
        {
            reading = false;
            if (!request.hasError && Frame != null) SendRgba(request.GetData<byte>());
        }
    }
}
