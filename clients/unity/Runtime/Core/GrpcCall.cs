using System;
using System.Buffers.Binary;
using System.IO;
using System.Linq;
using System.Net;
using System.Net.Http;
using System.Net.Http.Headers;
using System.Threading;
using System.Threading.Tasks;
using Posewire.V1;

namespace Posewire
{
    /// <summary>A call ended with this gRPC status code.</summary>
    public sealed class ServerException : Exception
    {
        public const int Unavailable = 14;

        public ServerException(int code, string message) : base(message) => Code = code;

        public int Code { get; }

        /// <summary>A server that dies behind a proxy shows as CANCELLED, UNKNOWN, INTERNAL or UNAVAILABLE.</summary>
        public bool IsTransient => Code == 1 || Code == 2 || Code == 13 || Code == Unavailable;
    }

    /// <summary>One gRPC call over an HTTP/2 handler. It blocks, so it belongs on a thread of its own.</summary>
    sealed class GrpcCall : IDisposable
    {
        const int HeaderBytes = 5;
        const int MaxMessageBytes = 16 << 20;

        readonly HttpRequestMessage request;
        readonly HttpResponseMessage response;
        readonly Stream body;
        readonly CancellationTokenRegistration onCancel;
        readonly byte[] header = new byte[HeaderBytes];

        public GrpcCall(Server server, string method, string feed, HttpContent content, CancellationToken cancel)
        {
            request = new HttpRequestMessage(HttpMethod.Post, new Uri(server.Address, "/posewire.v1.Posewire/" + method))
            {
                Version = new Version(2, 0),
                Content = content,
            };
            content.Headers.ContentType = new MediaTypeHeaderValue("application/grpc");
            request.Headers.TryAddWithoutValidation("te", "trailers");
            request.Headers.TryAddWithoutValidation("x-posewire-feed", feed);
            if (!string.IsNullOrWhiteSpace(server.Token)) request.Headers.TryAddWithoutValidation("authorization", "Bearer " + server.Token.Trim());
            response = server.Http.SendAsync(request, cancel).GetAwaiter().GetResult();
            onCancel = cancel.Register(response.Dispose);
            body = response.Content.ReadAsStreamAsync().GetAwaiter().GetResult();
        }

        /// <summary>Replaces the buffer's contents with the message as gRPC frames it.</summary>
        public static ByteBuffer Frame(IMessage message, ByteBuffer buffer)
        {
            buffer.Clear();
            buffer.Extend(HeaderBytes)[0] = 0;
            message.WriteTo(buffer);
            BinaryPrimitives.WriteInt32BigEndian(buffer.Span.Slice(1), buffer.Length - HeaderBytes);
            return buffer;
        }

        public static HttpContent Single(IMessage message) => new ByteArrayContent(Frame(message, new ByteBuffer()).Span.ToArray());

        /// <summary>Reads the next message. At the stream's end, throws the status that it ended with.</summary>
        public void Read(ByteBuffer message)
        {
            Fill(header, HeaderBytes);
            var length = BinaryPrimitives.ReadInt32BigEndian(header.AsSpan(1));
            if (length < 0 || length > MaxMessageBytes) throw new ServerException(12, "That is not a Posewire gRPC port.");
            message.Clear();
            message.Extend(length);
            Fill(message.Storage, length);
        }

        public void Dispose()
        {
            onCancel.Dispose();
            response.Dispose();
        }

        void Fill(byte[] target, int count)
        {
            for (int filled = 0, read; filled < count; filled += read)
                if (response.StatusCode != HttpStatusCode.OK || (read = body.Read(target, filled, count - filled)) == 0) throw Status();
        }

        ServerException Status()
        {
            // Handlers built for .NET Standard 2.0 leave the trailers in a property.
            request.Properties.TryGetValue("__ResponseTrailers", out var legacy);
            var headers = response.Headers.Contains("grpc-status") ? response.Headers : legacy as HttpHeaders ?? response.TrailingHeaders;
            string Value(string name) => headers.TryGetValues(name, out var values) ? values.First() : "";
            return int.TryParse(Value("grpc-status"), out var code) && code != 0
                ? new ServerException(code, Uri.UnescapeDataString(Value("grpc-message")))
                : new ServerException(ServerException.Unavailable, "The connection ended.");
        }
    }

    /// <summary>A request body that stays open while a thread of its own writes to it.</summary>
    sealed class StreamedContent : HttpContent
    {
        readonly Action<Stream> write;

        public StreamedContent(Action<Stream> write) => this.write = write;

        protected override Task SerializeToStreamAsync(Stream stream, TransportContext context) =>
            Task.Factory.StartNew(() => write(stream), CancellationToken.None, TaskCreationOptions.LongRunning, TaskScheduler.Default);

        protected override bool TryComputeLength(out long length)
        {
            length = -1;
            return false;
        }
    }
}
