using System;
using System.Net.Http;
using System.Threading;
using Posewire.V1;

namespace Posewire
{
    /// <summary>Results that keep coming across reconnections. Poll it from any one thread.</summary>
    public abstract class PoseStream : IDisposable
    {
        const int MaxUnread = 64;
        const int FirstRetryMs = 50, LongestRetryMs = 400;
        const int ClockLifetimeMs = 10_000;

        protected readonly object Gate = new object();
        readonly CancellationTokenSource closing = new CancellationTokenSource();
        readonly ByteBuffer[] unread = new ByteBuffer[MaxUnread];
        readonly Server server;
        readonly string feed, method;
        int oldest, count;
        (long OffsetNs, long RoundTripNs) clock;

        private protected PoseStream(Server server, string method, string feed)
        {
            (this.server, this.method, this.feed) = (server, method, feed);
            for (var i = 0; i < MaxUnread; i++) unread[i] = new ByteBuffer();
        }

        public bool Connected { get; private set; }

        /// <summary>Why the last attempt to connect failed, while the stream keeps trying.</summary>
        public Exception LastFailure { get; private set; }

        /// <summary>Set once the server has refused for good, as with a wrong token. The stream has then stopped.</summary>
        public ServerException Refusal { get; private set; }

        /// <summary>Add it to <see cref="Clock.NowNs"/> to get the server's time.</summary>
        public long ClockOffsetNs { get { lock (Gate) return clock.OffsetNs; } }

        protected long RoundTripNs => clock.RoundTripNs;

        /// <summary>Overwrites <paramref name="poses"/> with the oldest unread result, if one comes in time.</summary>
        public bool TryRead(Poses poses, int timeoutMs = 0)
        {
            lock (Gate)
            {
                var deadline = Clock.NowNs + timeoutMs * 1_000_000L;
                for (long left; count == 0; Monitor.Wait(Gate, (int)(left / 1_000_000) + 1))
                    if ((left = deadline - Clock.NowNs) <= 0 || Refusal != null) return false;
                poses.Clear();
                poses.MergeFrom(new WireReader(unread[oldest].Span));
                (oldest, count) = ((oldest + 1) % MaxUnread, count - 1);
                return true;
            }
        }

        /// <summary>Seconds from a result's capture to a time on <see cref="Clock"/>; 0 if the publisher's clock is unknown.</summary>
        public float SecondsSinceCapture(Poses poses, long timeNs) =>
            poses.HasServerCaptureTimeNs ? (timeNs + ClockOffsetNs - poses.ServerCaptureTimeNs) * 1e-9f : 0;

        public void Dispose() => closing.Cancel();

        private protected void Start() => new Thread(Run) { IsBackground = true, Name = "Posewire " + feed }.Start();

        /// <summary>The body of a new call, which must end once <paramref name="ended"/> is cancelled.</summary>
        private protected abstract HttpContent Open(CancellationToken ended);

        /// <summary>The gate is held.</summary>
        private protected virtual void Received(ByteBuffer poses) { }

        void Run()
        {
            var jitter = new Random();
            for (var retryMs = FirstRetryMs; !closing.IsCancellationRequested; retryMs = Math.Min(2 * retryMs, LongestRetryMs))
            {
                try { ReadOneCall(); }
                catch (ServerException error) when (!error.IsTransient) { Refusal = error; closing.Cancel(); }
                catch (Exception error) { LastFailure = error; } // each handler has exceptions of its own
                if (Connected) retryMs = FirstRetryMs;
                Connected = false;
                lock (Gate) Monitor.PulseAll(Gate);
                closing.Token.WaitHandle.WaitOne(retryMs / 2 + jitter.Next(retryMs / 2));
            }
        }

        void ReadOneCall()
        {
            var measured = server.MeasureClock(feed, closing.Token);
            lock (Gate) clock = measured;
            using var ended = CancellationTokenSource.CreateLinkedTokenSource(closing.Token);
            using var timer = new Timer(_ => CheckClock(ended), null, ClockLifetimeMs, ClockLifetimeMs);
            try
            {
                using var call = new GrpcCall(server, method, feed, Open(ended.Token), ended.Token);
                (Connected, LastFailure) = (true, null);
                for (var message = new ByteBuffer(); ;)
                {
                    call.Read(message);
                    lock (Gate)
                    {
                        Received(message);
                        if (count == MaxUnread) (oldest, count) = ((oldest + 1) % MaxUnread, count - 1);
                        unread[(oldest + count++) % MaxUnread].Set(message.Span);
                        Monitor.PulseAll(Gate);
                    }
                }
            }
            finally
            {
                ended.Cancel();
                lock (Gate) Monitor.PulseAll(Gate);
            }
        }

        /// <summary>Follows the clocks' drift, and doubles as the check that the connection is alive.</summary>
        void CheckClock(CancellationTokenSource call)
        {
            try
            {
                var fresh = server.MeasureClock(feed, call.Token);
                lock (Gate) if (fresh.RoundTripNs < 2 * clock.RoundTripNs + 2_000_000) clock = fresh;
            }
            catch (Exception)
            {
                try { call.Cancel(); }
                catch (ObjectDisposedException) { } // the call had already ended
            }
        }
    }

    public sealed class Subscription : PoseStream
    {
        readonly SubscribeRequest request;

        internal Subscription(Server server, SubscribeRequest request) : base(server, "Subscribe", request.Feed)
        {
            this.request = request;
            Start();
        }

        private protected override HttpContent Open(CancellationToken ended) => GrpcCall.Single(request);
    }
}
