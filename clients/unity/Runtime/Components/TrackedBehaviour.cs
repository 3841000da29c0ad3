using Posewire.V1;
using UnityEngine;
using UnityEngine.Events;

namespace Posewire
{
    /// <summary>What tracked hands and objects share: being found and lost.</summary>
    public abstract class TrackedBehaviour : MonoBehaviour
    {
        [Tooltip("By default, the first in the scene.")] public PosewireConnection connection;
        [Tooltip("Shown only while tracked. It must be another object, such as a child.")] public GameObject visuals;
        public UnityEvent found = new UnityEvent(), lost = new UnityEvent();

        bool tracked;

        public bool IsTracked => tracked;

        /// <summary>Picks this component's track from a result, and says whether there was one.</summary>
        protected abstract bool Read(Poses poses);

        protected abstract void Follow();

        protected static void Switch(ref bool state, bool value, UnityEvent on, UnityEvent off)
        {
            if (state == value) return;
            state = value;
            (value ? on : off).Invoke();
        }

        protected virtual void OnEnable()
        {
#if UNITY_2022_3_OR_NEWER
            if (!connection) connection = FindAnyObjectByType<PosewireConnection>();
#else
            if (!connection) connection = FindObjectOfType<PosewireConnection>();
#endif
            if (!connection)
            {
                Debug.LogError("Add a PosewireConnection to the scene.", this);
                return;
            }
            connection.Received += OnReceived;
            OnReceived(connection.Latest);
        }

        protected virtual void OnDisable()
        {
            if (connection) connection.Received -= OnReceived;
        }

        protected virtual void Update()
        {
            if (tracked) Follow();
        }

        void OnReceived(Poses poses)
        {
            var present = Read(poses);
            if (present) Follow();
            if (visuals) visuals.SetActive(present);
            Switch(ref tracked, present, found, lost);
        }
    }
}
