using System;
using System.Collections.Generic;
using System.IO;
using System.Net.Http;
using System.Threading;
using Posewire.V1;

namespace Posewire
{
    /// <summary>
    /// Sends a feed's frames and reads their poses. A result acknowledges its frame and all earlier ones. A frame is
    /// taken only while the oldest unacknowledged one is recent, so a slow link never builds a backlog.
    /// </summary>
    public sealed class Publisher : PoseStream
    {
        const long QueueingAllowedNs = 25_000_000;

        readonly TrackRequest opening = new TrackRequest { HasOptions = true };
        readonly TrackRequest next = new TrackRequest { HasFrame = true, HasClockOffsetNs = true };
        readonly Queue<(long SentNs, long CaptureNs)> inFlight = new Queue<(long, long)>(64);
        readonly Poses acknowledged = new Poses();
        ByteBuffer waiting = new ByteBuffer();

        internal Publisher(Server server, FeedOptions options) : base(server, "Track", options.Feed)
        {
            options.WriteTo(waiting);
            opening.Options.MergeFrom(new WireReader(waiting.Span));
            if (options.PublisherKey == "") opening.Options.PublisherKey = Guid.NewGuid().ToString("N");
            waiting.Clear();
            Start();
        }

        /// <summary>Fill this in, with times on <see cref="Clock"/>, and call <see cref="TrySend"/>. It keeps its contents.</summary>
        public Frame Frame => next.Frame;

        /// <summary>Ask before spending time on reading back or encoding a frame.</summary>
        public bool Ready
        {
            get
            {
                lock (Gate)
                    return Connected && waiting.Length == 0 && (inFlight.Count == 0 || Clock.NowNs - inFlight.Peek().SentNs < RoundTripNs + QueueingAllowedNs);
            }
        }

        /// <summary>Sends a copy of <see cref="Frame"/> and advances its sequence, unless not <see cref="Ready"/>.</summary>
        public bool TrySend()
        {
            lock (Gate)
            {
                if (!Ready) return false;
                next.ClockOffsetNs = ClockOffsetNs;
                GrpcCall.Frame(next, waiting);
                inFlight.Enqueue((Clock.NowNs, (Frame.HasColor ? Frame.Color.Capture : Frame.Depth.Capture).TimeNs));
                Frame.Sequence++;
                Monitor.PulseAll(Gate);
                return true;
            }
        }

        private protected override HttpContent Open(CancellationToken ended)
        {
            lock (Gate)
            {
                inFlight.Clear();
                GrpcCall.Frame(opening, waiting);
            }
            return new StreamedContent(stream => Write(stream, ended));
        }

        private protected override void Received(ByteBuffer poses)
        {
            acknowledged.Clear();
            acknowledged.MergeFrom(new WireReader(poses.Span));
            while (inFlight.Count > 0 && inFlight.Peek().CaptureNs <= acknowledged.CaptureTimeNs) inFlight.Dequeue();
        }

        void Write(Stream stream, CancellationToken ended)
        {
            for (var sending = new ByteBuffer(); ; sending.Clear())
            {
                lock (Gate)
                {
                    while (waiting.Length == 0 && !ended.IsCancellationRequested) Monitor.Wait(Gate);
                    if (ended.IsCancellationRequested) return;
                    (sending, waiting) = (waiting, sending);
                }
                stream.Write(sending.Storage, 0, sending.Length);
                stream.Flush();
            }
        }
    }
}
