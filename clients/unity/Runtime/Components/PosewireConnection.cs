using System;
using System.Net.Http;
using Posewire.V1;
using UnityEngine;
using Pose = UnityEngine.Pose;

namespace Posewire
{
    /// <summary>Subscribes to a feed, or publishes it if a FramePublisher sits beside it.</summary>
    [DefaultExecutionOrder(-100)]
    public sealed class PosewireConnection : MonoBehaviour
    {
        const long StaleNs = 500_000_000;

        /// <summary>Set for you when YetAnotherHttpHandler is installed.</summary>
        public static Func<PosewireConnection, HttpMessageHandler> CreateHandler;

        public string address = "http://127.0.0.1:50051";
        public string feed = "default";
        [Tooltip("Better set from code, so that it stays out of the scene file.")] public string token = "";
        [Tooltip("The server's cert.pem, renamed to .txt.")] public TextAsset trustedCertificate;
        [Tooltip("Where the real camera is, for feeds without a world frame. By default, this object.")] public Transform cameraAnchor;
        [Tooltip("From Update to the display.")] public float displayDelaySeconds = 0.02f;
        [Tooltip("Draw a sphere at each joint and a cube at each object.")] public bool showMarkers = true;

        readonly Markers markers = new Markers();
        HttpMessageHandler handler;
        PoseStream stream;
        long receivedNs;
        string lastProblem;

        /// <summary>Raised on the main thread for every result, and with an empty one when results stop.</summary>
        public event Action<Poses> Received;

        public Poses Latest { get; } = new Poses();
        public Publisher Publisher => stream as Publisher;
        public bool Connected => stream != null && stream.Connected;

        /// <summary>From the latest result's capture to this frame's display.</summary>
        public float PredictionSeconds { get; private set; }

        public Pose InWorld((System.Numerics.Vector3 Position, System.Numerics.Quaternion Rotation) pose)
        {
            var local = new Pose(pose.Position.ToUnity(), pose.Rotation.ToUnity());
            return Latest.ReferenceFrame == ReferenceFrame.World ? local : local.GetTransformedBy(cameraAnchor ? cameraAnchor : transform);
        }

        void OnEnable()
        {
            if (CreateHandler == null)
            {
                Debug.LogError("Posewire needs HTTP/2: install YetAnotherHttpHandler, or set PosewireConnection.CreateHandler.", this);
                return;
            }
            var server = new Server(address, handler = CreateHandler(this), token);
            stream = TryGetComponent(out FramePublisher source) ? (PoseStream)server.Publish(source.Options(feed)) : server.Subscribe(feed, openXrJoints: true);
        }

        void OnDisable()
        {
            stream?.Dispose();
            handler?.Dispose();
            (stream, handler) = (null, null);
            Forget();
            markers.Show(this, false);
        }

        void Update()
        {
            if (stream == null) return;
            while (stream.TryRead(Latest))
            {
                receivedNs = Clock.NowNs;
                Received?.Invoke(Latest);
            }
            if (Clock.NowNs - receivedNs > StaleNs && Latest.Hands.Count + Latest.Objects.Count > 0) Forget();
            PredictionSeconds = stream.SecondsSinceCapture(Latest, Clock.NowNs) + displayDelaySeconds;
            var problem = (stream.Refusal ?? stream.LastFailure)?.Message ?? (Latest.Notices.Count > 0 ? Latest.Notices[0] : null);
            if (problem != null && problem != lastProblem) Debug.LogWarning($"Posewire at {address}: {problem}", this);
            lastProblem = problem;
            markers.Show(this, showMarkers);
        }

        void Forget()
        {
            Latest.Clear();
            Received?.Invoke(Latest);
        }
    }
}
