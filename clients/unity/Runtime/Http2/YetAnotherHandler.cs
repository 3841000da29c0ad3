using Cysharp.Net.Http;
using UnityEngine;

[assembly: UnityEngine.Scripting.AlwaysLinkAssembly]

namespace Posewire
{
    /// <summary>Stock Unity has no HTTP/2 streaming. This is compiled only when YetAnotherHttpHandler is installed.</summary>
    static class YetAnotherHandler
    {
        [RuntimeInitializeOnLoadMethod(RuntimeInitializeLoadType.BeforeSceneLoad)]
        static void Register() => PosewireConnection.CreateHandler ??= connection => new YetAnotherHttpHandler
        {
            Http2Only = true,
            RootCertificates = connection.trustedCertificate ? connection.trustedCertificate.text : null,
        };
    }
}
