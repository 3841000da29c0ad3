// Generated from proto/posewire/v1 by proto/generate.py. Do not edit.
using System.Collections.Generic;

namespace Posewire.V1
{
    public enum LensModel { Unspecified = 0, Pinhole = 1, BrownConrady = 2, Fisheye = 3, RayTable = 4 }
    public enum ColorEncoding { Unspecified = 0, Jpeg = 1, Rgb = 2, Rgba = 3, Bgr = 4, Bgra = 5, Grey = 6, Nv12 = 7, Nv21 = 8, I420 = 9, H264 = 10 }
    public enum DepthEncoding { Unspecified = 0, Uint16 = 1, Float32 = 2 }
    public enum Compression { Unspecified = 0, Zstd = 1, Deflate = 2, Png = 3 }
    public enum TrackState { Unspecified = 0, Tracked = 1, Predicted = 2, Lost = 3 }
    public enum LossReason { Unspecified = 0, OutOfView = 1, Occluded = 2, Mismatch = 3, NoImage = 4, Reset = 5 }
    public enum Side { Unspecified = 0, Left = 1, Right = 2 }
    public enum ReferenceFrame { Unspecified = 0, Camera = 1, World = 2 }
    public enum EventKind { Unspecified = 0, Touch = 1, Grasp = 2, Release = 3 }
    public enum Units { Unspecified = 0, M = 1, Cm = 2, Mm = 3, In = 4 }

    public sealed class Pose : IMessage
    {
        public readonly List<double> Position = new List<double>();
        public readonly List<double> Rotation = new List<double>();
        public void Clear()
        {
            Position.Clear();
            Rotation.Clear();
        }
        public void WriteTo(ByteBuffer output)
        {
            for (var i = 0; i < Position.Count; i++) { output.WriteVarint(9); output.WriteDouble(Position[i]); }
            for (var i = 0; i < Rotation.Count; i++) { output.WriteVarint(17); output.WriteDouble(Rotation[i]); }
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    case 9: Position.Add(input.ReadDouble()); break;
                    case 10: for (var packed = input.ReadDelimited(); !packed.Done;) Position.Add(packed.ReadDouble()); break;
                    case 17: Rotation.Add(input.ReadDouble()); break;
                    case 18: for (var packed = input.ReadDelimited(); !packed.Done;) Rotation.Add(packed.ReadDouble()); break;
                    default: input.Skip(tag); break;
                }
            }
        }
    }

    public sealed class Calibration : IMessage
    {
        public LensModel LensModel;
        public double Fx;
        public double Fy;
        public double Cx;
        public double Cy;
        public readonly List<double> Distortion = new List<double>();
        public readonly List<float> RayTable = new List<float>();
        public uint RayTableColumns;
        public void Clear()
        {
            LensModel = default;
            Fx = default;
            Fy = default;
            Cx = default;
            Cy = default;
            Distortion.Clear();
            RayTable.Clear();
            RayTableColumns = default;
        }
        public void WriteTo(ByteBuffer output)
        {
            { output.WriteVarint(8); output.WriteVarint((ulong)LensModel); }
            { output.WriteVarint(17); output.WriteDouble(Fx); }
            { output.WriteVarint(25); output.WriteDouble(Fy); }
            { output.WriteVarint(33); output.WriteDouble(Cx); }
            { output.WriteVarint(41); output.WriteDouble(Cy); }
            for (var i = 0; i < Distortion.Count; i++) { output.WriteVarint(49); output.WriteDouble(Distortion[i]); }
            for (var i = 0; i < RayTable.Count; i++) { output.WriteVarint(61); output.WriteFloat(RayTable[i]); }
            { output.WriteVarint(64); output.WriteVarint((ulong)RayTableColumns); }
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    case 8: LensModel = (LensModel)input.ReadVarint(); break;
                    case 17: Fx = input.ReadDouble(); break;
                    case 25: Fy = input.ReadDouble(); break;
                    case 33: Cx = input.ReadDouble(); break;
                    case 41: Cy = input.ReadDouble(); break;
                    case 49: Distortion.Add(input.ReadDouble()); break;
                    case 50: for (var packed = input.ReadDelimited(); !packed.Done;) Distortion.Add(packed.ReadDouble()); break;
                    case 61: RayTable.Add(input.ReadFloat()); break;
                    case 58: for (var packed = input.ReadDelimited(); !packed.Done;) RayTable.Add(packed.ReadFloat()); break;
                    case 64: RayTableColumns = (uint)input.ReadVarint(); break;
                    default: input.Skip(tag); break;
                }
            }
        }
    }

    public sealed class Capture : IMessage
    {
        public long TimeNs; public bool HasTimeNs;
        public uint Width;
        public uint Height;
        public readonly Calibration Calibration = new Calibration(); public bool HasCalibration;
        public readonly Pose RigFromCamera = new Pose(); public bool HasRigFromCamera;
        public readonly Pose WorldFromCamera = new Pose(); public bool HasWorldFromCamera;
        public uint RowStrideBytes;
        public bool BottomUp;
        public bool Mirrored;
        public void Clear()
        {
            TimeNs = default; HasTimeNs = false;
            Width = default;
            Height = default;
            Calibration.Clear(); HasCalibration = false;
            RigFromCamera.Clear(); HasRigFromCamera = false;
            WorldFromCamera.Clear(); HasWorldFromCamera = false;
            RowStrideBytes = default;
            BottomUp = default;
            Mirrored = default;
        }
        public void WriteTo(ByteBuffer output)
        {
            if (HasTimeNs) { output.WriteVarint(8); output.WriteVarint((ulong)TimeNs); }
            { output.WriteVarint(16); output.WriteVarint((ulong)Width); }
            { output.WriteVarint(24); output.WriteVarint((ulong)Height); }
            if (HasCalibration) { output.WriteVarint(34); output.WriteMessage(Calibration); }
            if (HasRigFromCamera) { output.WriteVarint(42); output.WriteMessage(RigFromCamera); }
            if (HasWorldFromCamera) { output.WriteVarint(50); output.WriteMessage(WorldFromCamera); }
            { output.WriteVarint(56); output.WriteVarint((ulong)RowStrideBytes); }
            { output.WriteVarint(64); output.WriteVarint(BottomUp ? 1u : 0u); }
            { output.WriteVarint(72); output.WriteVarint(Mirrored ? 1u : 0u); }
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    case 8: TimeNs = (long)input.ReadVarint(); HasTimeNs = true; break;
                    case 16: Width = (uint)input.ReadVarint(); break;
                    case 24: Height = (uint)input.ReadVarint(); break;
                    case 34: Calibration.MergeFrom(input.ReadDelimited()); HasCalibration = true; break;
                    case 42: RigFromCamera.MergeFrom(input.ReadDelimited()); HasRigFromCamera = true; break;
                    case 50: WorldFromCamera.MergeFrom(input.ReadDelimited()); HasWorldFromCamera = true; break;
                    case 56: RowStrideBytes = (uint)input.ReadVarint(); break;
                    case 64: BottomUp = input.ReadVarint() != 0; break;
                    case 72: Mirrored = input.ReadVarint() != 0; break;
                    default: input.Skip(tag); break;
                }
            }
        }
    }

    public sealed class ColorImage : IMessage
    {
        public readonly Capture Capture = new Capture(); public bool HasCapture;
        public ColorEncoding Encoding;
        public bool FullRange;
        public readonly ByteBuffer Data = new ByteBuffer();
        public void Clear()
        {
            Capture.Clear(); HasCapture = false;
            Encoding = default;
            FullRange = default;
            Data.Clear();
        }
        public void WriteTo(ByteBuffer output)
        {
            if (HasCapture) { output.WriteVarint(10); output.WriteMessage(Capture); }
            { output.WriteVarint(16); output.WriteVarint((ulong)Encoding); }
            { output.WriteVarint(24); output.WriteVarint(FullRange ? 1u : 0u); }
            { output.WriteVarint(34); output.WriteBytes(Data); }
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    case 10: Capture.MergeFrom(input.ReadDelimited()); HasCapture = true; break;
                    case 16: Encoding = (ColorEncoding)input.ReadVarint(); break;
                    case 24: FullRange = input.ReadVarint() != 0; break;
                    case 34: Data.Set(input.ReadDelimited().Rest); break;
                    default: input.Skip(tag); break;
                }
            }
        }
    }

    public sealed class DepthImage : IMessage
    {
        public readonly Capture Capture = new Capture(); public bool HasCapture;
        public DepthEncoding Encoding;
        public Compression Compression;
        public double MetresPerUnit;
        public bool AlignedToColor;
        public bool Radial;
        public bool HandsRemoved;
        public readonly ByteBuffer Data = new ByteBuffer();
        public readonly ByteBuffer Confidence = new ByteBuffer();
        public uint MinConfidence;
        public void Clear()
        {
            Capture.Clear(); HasCapture = false;
            Encoding = default;
            Compression = default;
            MetresPerUnit = default;
            AlignedToColor = default;
            Radial = default;
            HandsRemoved = default;
            Data.Clear();
            Confidence.Clear();
            MinConfidence = default;
        }
        public void WriteTo(ByteBuffer output)
        {
            if (HasCapture) { output.WriteVarint(10); output.WriteMessage(Capture); }
            { output.WriteVarint(16); output.WriteVarint((ulong)Encoding); }
            { output.WriteVarint(24); output.WriteVarint((ulong)Compression); }
            { output.WriteVarint(33); output.WriteDouble(MetresPerUnit); }
            { output.WriteVarint(40); output.WriteVarint(AlignedToColor ? 1u : 0u); }
            { output.WriteVarint(48); output.WriteVarint(Radial ? 1u : 0u); }
            { output.WriteVarint(56); output.WriteVarint(HandsRemoved ? 1u : 0u); }
            { output.WriteVarint(66); output.WriteBytes(Data); }
            { output.WriteVarint(74); output.WriteBytes(Confidence); }
            { output.WriteVarint(80); output.WriteVarint((ulong)MinConfidence); }
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    case 10: Capture.MergeFrom(input.ReadDelimited()); HasCapture = true; break;
                    case 16: Encoding = (DepthEncoding)input.ReadVarint(); break;
                    case 24: Compression = (Compression)input.ReadVarint(); break;
                    case 33: MetresPerUnit = input.ReadDouble(); break;
                    case 40: AlignedToColor = input.ReadVarint() != 0; break;
                    case 48: Radial = input.ReadVarint() != 0; break;
                    case 56: HandsRemoved = input.ReadVarint() != 0; break;
                    case 66: Data.Set(input.ReadDelimited().Rest); break;
                    case 74: Confidence.Set(input.ReadDelimited().Rest); break;
                    case 80: MinConfidence = (uint)input.ReadVarint(); break;
                    default: input.Skip(tag); break;
                }
            }
        }
    }

    public sealed class Frame : IMessage
    {
        public uint Sequence;
        public readonly ColorImage Color = new ColorImage(); public bool HasColor;
        public readonly DepthImage Depth = new DepthImage(); public bool HasDepth;
        public uint WorldEpoch;
        public void Clear()
        {
            Sequence = default;
            Color.Clear(); HasColor = false;
            Depth.Clear(); HasDepth = false;
            WorldEpoch = default;
        }
        public void WriteTo(ByteBuffer output)
        {
            { output.WriteVarint(8); output.WriteVarint((ulong)Sequence); }
            if (HasColor) { output.WriteVarint(18); output.WriteMessage(Color); }
            if (HasDepth) { output.WriteVarint(26); output.WriteMessage(Depth); }
            { output.WriteVarint(32); output.WriteVarint((ulong)WorldEpoch); }
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    case 8: Sequence = (uint)input.ReadVarint(); break;
                    case 18: Color.MergeFrom(input.ReadDelimited()); HasColor = true; break;
                    case 26: Depth.MergeFrom(input.ReadDelimited()); HasDepth = true; break;
                    case 32: WorldEpoch = (uint)input.ReadVarint(); break;
                    default: input.Skip(tag); break;
                }
            }
        }
    }

    public sealed class OpenXrJoints : IMessage
    {
        public readonly List<float> Positions = new List<float>();
        public readonly List<float> Rotations = new List<float>();
        public readonly List<float> Radii = new List<float>();
        public void Clear()
        {
            Positions.Clear();
            Rotations.Clear();
            Radii.Clear();
        }
        public void WriteTo(ByteBuffer output)
        {
            for (var i = 0; i < Positions.Count; i++) { output.WriteVarint(13); output.WriteFloat(Positions[i]); }
            for (var i = 0; i < Rotations.Count; i++) { output.WriteVarint(21); output.WriteFloat(Rotations[i]); }
            for (var i = 0; i < Radii.Count; i++) { output.WriteVarint(29); output.WriteFloat(Radii[i]); }
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    case 13: Positions.Add(input.ReadFloat()); break;
                    case 10: for (var packed = input.ReadDelimited(); !packed.Done;) Positions.Add(packed.ReadFloat()); break;
                    case 21: Rotations.Add(input.ReadFloat()); break;
                    case 18: for (var packed = input.ReadDelimited(); !packed.Done;) Rotations.Add(packed.ReadFloat()); break;
                    case 29: Radii.Add(input.ReadFloat()); break;
                    case 26: for (var packed = input.ReadDelimited(); !packed.Done;) Radii.Add(packed.ReadFloat()); break;
                    default: input.Skip(tag); break;
                }
            }
        }
    }

    public sealed class HandMesh : IMessage
    {
        public readonly List<float> Vertices = new List<float>();
        public readonly List<uint> Triangles = new List<uint>();
        public void Clear()
        {
            Vertices.Clear();
            Triangles.Clear();
        }
        public void WriteTo(ByteBuffer output)
        {
            for (var i = 0; i < Vertices.Count; i++) { output.WriteVarint(13); output.WriteFloat(Vertices[i]); }
            for (var i = 0; i < Triangles.Count; i++) { output.WriteVarint(16); output.WriteVarint((ulong)Triangles[i]); }
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    case 13: Vertices.Add(input.ReadFloat()); break;
                    case 10: for (var packed = input.ReadDelimited(); !packed.Done;) Vertices.Add(packed.ReadFloat()); break;
                    case 16: Triangles.Add((uint)input.ReadVarint()); break;
                    case 18: for (var packed = input.ReadDelimited(); !packed.Done;) Triangles.Add((uint)packed.ReadVarint()); break;
                    default: input.Skip(tag); break;
                }
            }
        }
    }

    public sealed class Hand : IMessage
    {
        public uint Id;
        public TrackState State;
        public float Confidence;
        public LossReason LossReason;
        public Side Side;
        public readonly List<float> Joints = new List<float>();
        public readonly List<float> Velocities = new List<float>();
        public readonly List<float> JointConfidences = new List<float>();
        public readonly List<bool> Inferred = new List<bool>();
        public float LengthM;
        public bool LengthKnown;
        public float PinchStrength;
        public bool Pinching;
        public float GrabStrength;
        public bool Grabbing;
        public readonly List<float> RayOrigin = new List<float>();
        public readonly List<float> RayDirection = new List<float>();
        public readonly OpenXrJoints Openxr = new OpenXrJoints(); public bool HasOpenxr;
        public readonly HandMesh Mesh = new HandMesh(); public bool HasMesh;
        public float ErrorM; public bool HasErrorM;
        public void Clear()
        {
            Id = default;
            State = default;
            Confidence = default;
            LossReason = default;
            Side = default;
            Joints.Clear();
            Velocities.Clear();
            JointConfidences.Clear();
            Inferred.Clear();
            LengthM = default;
            LengthKnown = default;
            PinchStrength = default;
            Pinching = default;
            GrabStrength = default;
            Grabbing = default;
            RayOrigin.Clear();
            RayDirection.Clear();
            Openxr.Clear(); HasOpenxr = false;
            Mesh.Clear(); HasMesh = false;
            ErrorM = default; HasErrorM = false;
        }
        public void WriteTo(ByteBuffer output)
        {
            { output.WriteVarint(8); output.WriteVarint((ulong)Id); }
            { output.WriteVarint(16); output.WriteVarint((ulong)State); }
            { output.WriteVarint(29); output.WriteFloat(Confidence); }
            { output.WriteVarint(32); output.WriteVarint((ulong)LossReason); }
            { output.WriteVarint(40); output.WriteVarint((ulong)Side); }
            for (var i = 0; i < Joints.Count; i++) { output.WriteVarint(53); output.WriteFloat(Joints[i]); }
            for (var i = 0; i < Velocities.Count; i++) { output.WriteVarint(61); output.WriteFloat(Velocities[i]); }
            for (var i = 0; i < JointConfidences.Count; i++) { output.WriteVarint(69); output.WriteFloat(JointConfidences[i]); }
            for (var i = 0; i < Inferred.Count; i++) { output.WriteVarint(72); output.WriteVarint(Inferred[i] ? 1u : 0u); }
            { output.WriteVarint(85); output.WriteFloat(LengthM); }
            { output.WriteVarint(88); output.WriteVarint(LengthKnown ? 1u : 0u); }
            { output.WriteVarint(101); output.WriteFloat(PinchStrength); }
            { output.WriteVarint(104); output.WriteVarint(Pinching ? 1u : 0u); }
            { output.WriteVarint(117); output.WriteFloat(GrabStrength); }
            { output.WriteVarint(120); output.WriteVarint(Grabbing ? 1u : 0u); }
            for (var i = 0; i < RayOrigin.Count; i++) { output.WriteVarint(133); output.WriteFloat(RayOrigin[i]); }
            for (var i = 0; i < RayDirection.Count; i++) { output.WriteVarint(141); output.WriteFloat(RayDirection[i]); }
            if (HasOpenxr) { output.WriteVarint(146); output.WriteMessage(Openxr); }
            if (HasMesh) { output.WriteVarint(154); output.WriteMessage(Mesh); }
            if (HasErrorM) { output.WriteVarint(165); output.WriteFloat(ErrorM); }
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    case 8: Id = (uint)input.ReadVarint(); break;
                    case 16: State = (TrackState)input.ReadVarint(); break;
                    case 29: Confidence = input.ReadFloat(); break;
                    case 32: LossReason = (LossReason)input.ReadVarint(); break;
                    case 40: Side = (Side)input.ReadVarint(); break;
                    case 53: Joints.Add(input.ReadFloat()); break;
                    case 50: for (var packed = input.ReadDelimited(); !packed.Done;) Joints.Add(packed.ReadFloat()); break;
                    case 61: Velocities.Add(input.ReadFloat()); break;
                    case 58: for (var packed = input.ReadDelimited(); !packed.Done;) Velocities.Add(packed.ReadFloat()); break;
                    case 69: JointConfidences.Add(input.ReadFloat()); break;
                    case 66: for (var packed = input.ReadDelimited(); !packed.Done;) JointConfidences.Add(packed.ReadFloat()); break;
                    case 72: Inferred.Add(input.ReadVarint() != 0); break;
                    case 74: for (var packed = input.ReadDelimited(); !packed.Done;) Inferred.Add(packed.ReadVarint() != 0); break;
                    case 85: LengthM = input.ReadFloat(); break;
                    case 88: LengthKnown = input.ReadVarint() != 0; break;
                    case 101: PinchStrength = input.ReadFloat(); break;
                    case 104: Pinching = input.ReadVarint() != 0; break;
                    case 117: GrabStrength = input.ReadFloat(); break;
                    case 120: Grabbing = input.ReadVarint() != 0; break;
                    case 133: RayOrigin.Add(input.ReadFloat()); break;
                    case 130: for (var packed = input.ReadDelimited(); !packed.Done;) RayOrigin.Add(packed.ReadFloat()); break;
                    case 141: RayDirection.Add(input.ReadFloat()); break;
                    case 138: for (var packed = input.ReadDelimited(); !packed.Done;) RayDirection.Add(packed.ReadFloat()); break;
                    case 146: Openxr.MergeFrom(input.ReadDelimited()); HasOpenxr = true; break;
                    case 154: Mesh.MergeFrom(input.ReadDelimited()); HasMesh = true; break;
                    case 165: ErrorM = input.ReadFloat(); HasErrorM = true; break;
                    default: input.Skip(tag); break;
                }
            }
        }
    }

    public sealed class TrackedObject : IMessage
    {
        public uint Id;
        public TrackState State;
        public float Confidence;
        public LossReason LossReason;
        public string Name = "";
        public readonly List<float> Position = new List<float>();
        public readonly List<float> Rotation = new List<float>();
        public readonly List<float> Velocity = new List<float>();
        public readonly List<float> AngularVelocity = new List<float>();
        public uint HeldBy; public bool HasHeldBy;
        public float ErrorM; public bool HasErrorM;
        public void Clear()
        {
            Id = default;
            State = default;
            Confidence = default;
            LossReason = default;
            Name = "";
            Position.Clear();
            Rotation.Clear();
            Velocity.Clear();
            AngularVelocity.Clear();
            HeldBy = default; HasHeldBy = false;
            ErrorM = default; HasErrorM = false;
        }
        public void WriteTo(ByteBuffer output)
        {
            { output.WriteVarint(8); output.WriteVarint((ulong)Id); }
            { output.WriteVarint(16); output.WriteVarint((ulong)State); }
            { output.WriteVarint(29); output.WriteFloat(Confidence); }
            { output.WriteVarint(32); output.WriteVarint((ulong)LossReason); }
            { output.WriteVarint(42); output.WriteString(Name); }
            for (var i = 0; i < Position.Count; i++) { output.WriteVarint(53); output.WriteFloat(Position[i]); }
            for (var i = 0; i < Rotation.Count; i++) { output.WriteVarint(61); output.WriteFloat(Rotation[i]); }
            for (var i = 0; i < Velocity.Count; i++) { output.WriteVarint(69); output.WriteFloat(Velocity[i]); }
            for (var i = 0; i < AngularVelocity.Count; i++) { output.WriteVarint(77); output.WriteFloat(AngularVelocity[i]); }
            if (HasHeldBy) { output.WriteVarint(80); output.WriteVarint((ulong)HeldBy); }
            if (HasErrorM) { output.WriteVarint(93); output.WriteFloat(ErrorM); }
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    case 8: Id = (uint)input.ReadVarint(); break;
                    case 16: State = (TrackState)input.ReadVarint(); break;
                    case 29: Confidence = input.ReadFloat(); break;
                    case 32: LossReason = (LossReason)input.ReadVarint(); break;
                    case 42: Name = input.ReadString(); break;
                    case 53: Position.Add(input.ReadFloat()); break;
                    case 50: for (var packed = input.ReadDelimited(); !packed.Done;) Position.Add(packed.ReadFloat()); break;
                    case 61: Rotation.Add(input.ReadFloat()); break;
                    case 58: for (var packed = input.ReadDelimited(); !packed.Done;) Rotation.Add(packed.ReadFloat()); break;
                    case 69: Velocity.Add(input.ReadFloat()); break;
                    case 66: for (var packed = input.ReadDelimited(); !packed.Done;) Velocity.Add(packed.ReadFloat()); break;
                    case 77: AngularVelocity.Add(input.ReadFloat()); break;
                    case 74: for (var packed = input.ReadDelimited(); !packed.Done;) AngularVelocity.Add(packed.ReadFloat()); break;
                    case 80: HeldBy = (uint)input.ReadVarint(); HasHeldBy = true; break;
                    case 93: ErrorM = input.ReadFloat(); HasErrorM = true; break;
                    default: input.Skip(tag); break;
                }
            }
        }
    }

    public sealed class Event : IMessage
    {
        public EventKind Kind;
        public uint HandId;
        public uint ObjectId;
        public void Clear()
        {
            Kind = default;
            HandId = default;
            ObjectId = default;
        }
        public void WriteTo(ByteBuffer output)
        {
            { output.WriteVarint(8); output.WriteVarint((ulong)Kind); }
            { output.WriteVarint(16); output.WriteVarint((ulong)HandId); }
            { output.WriteVarint(24); output.WriteVarint((ulong)ObjectId); }
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    case 8: Kind = (EventKind)input.ReadVarint(); break;
                    case 16: HandId = (uint)input.ReadVarint(); break;
                    case 24: ObjectId = (uint)input.ReadVarint(); break;
                    default: input.Skip(tag); break;
                }
            }
        }
    }

    public sealed class SearchStatus : IMessage
    {
        public string Name = "";
        public long SoughtNs; public bool HasSoughtNs;
        public bool Found;
        public string Reason = "";
        public float Probability;
        public readonly List<float> Position = new List<float>();
        public readonly List<float> Rotation = new List<float>();
        public float SizeRatio;
        public void Clear()
        {
            Name = "";
            SoughtNs = default; HasSoughtNs = false;
            Found = default;
            Reason = "";
            Probability = default;
            Position.Clear();
            Rotation.Clear();
            SizeRatio = default;
        }
        public void WriteTo(ByteBuffer output)
        {
            { output.WriteVarint(10); output.WriteString(Name); }
            if (HasSoughtNs) { output.WriteVarint(16); output.WriteVarint((ulong)SoughtNs); }
            { output.WriteVarint(24); output.WriteVarint(Found ? 1u : 0u); }
            { output.WriteVarint(34); output.WriteString(Reason); }
            { output.WriteVarint(45); output.WriteFloat(Probability); }
            for (var i = 0; i < Position.Count; i++) { output.WriteVarint(53); output.WriteFloat(Position[i]); }
            for (var i = 0; i < Rotation.Count; i++) { output.WriteVarint(61); output.WriteFloat(Rotation[i]); }
            { output.WriteVarint(69); output.WriteFloat(SizeRatio); }
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    case 10: Name = input.ReadString(); break;
                    case 16: SoughtNs = (long)input.ReadVarint(); HasSoughtNs = true; break;
                    case 24: Found = input.ReadVarint() != 0; break;
                    case 34: Reason = input.ReadString(); break;
                    case 45: Probability = input.ReadFloat(); break;
                    case 53: Position.Add(input.ReadFloat()); break;
                    case 50: for (var packed = input.ReadDelimited(); !packed.Done;) Position.Add(packed.ReadFloat()); break;
                    case 61: Rotation.Add(input.ReadFloat()); break;
                    case 58: for (var packed = input.ReadDelimited(); !packed.Done;) Rotation.Add(packed.ReadFloat()); break;
                    case 69: SizeRatio = input.ReadFloat(); break;
                    default: input.Skip(tag); break;
                }
            }
        }
    }

    public sealed class Poses : IMessage
    {
        public uint Sequence;
        public long CaptureTimeNs;
        public ReferenceFrame ReferenceFrame;
        public readonly Repeated<Hand> Hands = new Repeated<Hand>();
        public readonly Repeated<TrackedObject> Objects = new Repeated<TrackedObject>();
        public readonly Repeated<Event> Events = new Repeated<Event>();
        public float ProcessingMs;
        public readonly List<string> Notices = new List<string>();
        public long ServerCaptureTimeNs; public bool HasServerCaptureTimeNs;
        public uint WorldEpoch;
        public uint ValidForMs;
        public readonly Repeated<SearchStatus> Searches = new Repeated<SearchStatus>();
        public void Clear()
        {
            Sequence = default;
            CaptureTimeNs = default;
            ReferenceFrame = default;
            Hands.Clear();
            Objects.Clear();
            Events.Clear();
            ProcessingMs = default;
            Notices.Clear();
            ServerCaptureTimeNs = default; HasServerCaptureTimeNs = false;
            WorldEpoch = default;
            ValidForMs = default;
            Searches.Clear();
        }
        public void WriteTo(ByteBuffer output)
        {
            { output.WriteVarint(8); output.WriteVarint((ulong)Sequence); }
            { output.WriteVarint(16); output.WriteVarint((ulong)CaptureTimeNs); }
            { output.WriteVarint(24); output.WriteVarint((ulong)ReferenceFrame); }
            for (var i = 0; i < Hands.Count; i++) { output.WriteVarint(34); output.WriteMessage(Hands[i]); }
            for (var i = 0; i < Objects.Count; i++) { output.WriteVarint(42); output.WriteMessage(Objects[i]); }
            for (var i = 0; i < Events.Count; i++) { output.WriteVarint(50); output.WriteMessage(Events[i]); }
            { output.WriteVarint(61); output.WriteFloat(ProcessingMs); }
            for (var i = 0; i < Notices.Count; i++) { output.WriteVarint(66); output.WriteString(Notices[i]); }
            if (HasServerCaptureTimeNs) { output.WriteVarint(72); output.WriteVarint((ulong)ServerCaptureTimeNs); }
            { output.WriteVarint(80); output.WriteVarint((ulong)WorldEpoch); }
            { output.WriteVarint(88); output.WriteVarint((ulong)ValidForMs); }
            for (var i = 0; i < Searches.Count; i++) { output.WriteVarint(98); output.WriteMessage(Searches[i]); }
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    case 8: Sequence = (uint)input.ReadVarint(); break;
                    case 16: CaptureTimeNs = (long)input.ReadVarint(); break;
                    case 24: ReferenceFrame = (ReferenceFrame)input.ReadVarint(); break;
                    case 34: Hands.Add().MergeFrom(input.ReadDelimited()); break;
                    case 42: Objects.Add().MergeFrom(input.ReadDelimited()); break;
                    case 50: Events.Add().MergeFrom(input.ReadDelimited()); break;
                    case 61: ProcessingMs = input.ReadFloat(); break;
                    case 66: Notices.Add(input.ReadString()); break;
                    case 72: ServerCaptureTimeNs = (long)input.ReadVarint(); HasServerCaptureTimeNs = true; break;
                    case 80: WorldEpoch = (uint)input.ReadVarint(); break;
                    case 88: ValidForMs = (uint)input.ReadVarint(); break;
                    case 98: Searches.Add().MergeFrom(input.ReadDelimited()); break;
                    default: input.Skip(tag); break;
                }
            }
        }
    }

    public sealed class Detail : IMessage
    {
        public bool OpenxrJoints;
        public bool HandMesh;
        public bool Searches;
        public void Clear()
        {
            OpenxrJoints = default;
            HandMesh = default;
            Searches = default;
        }
        public void WriteTo(ByteBuffer output)
        {
            { output.WriteVarint(8); output.WriteVarint(OpenxrJoints ? 1u : 0u); }
            { output.WriteVarint(16); output.WriteVarint(HandMesh ? 1u : 0u); }
            { output.WriteVarint(24); output.WriteVarint(Searches ? 1u : 0u); }
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    case 8: OpenxrJoints = input.ReadVarint() != 0; break;
                    case 16: HandMesh = input.ReadVarint() != 0; break;
                    case 24: Searches = input.ReadVarint() != 0; break;
                    default: input.Skip(tag); break;
                }
            }
        }
    }

    public sealed class ObjectCount : IMessage
    {
        public string Name = "";
        public uint Count;
        public void Clear()
        {
            Name = "";
            Count = default;
        }
        public void WriteTo(ByteBuffer output)
        {
            { output.WriteVarint(10); output.WriteString(Name); }
            { output.WriteVarint(16); output.WriteVarint((ulong)Count); }
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    case 10: Name = input.ReadString(); break;
                    case 16: Count = (uint)input.ReadVarint(); break;
                    default: input.Skip(tag); break;
                }
            }
        }
    }

    public sealed class FeedOptions : IMessage
    {
        public string Feed = "";
        public readonly List<string> Objects = new List<string>();
        public bool NoObjects;
        public uint MaxHands; public bool HasMaxHands;
        public float HandLengthM; public bool HasHandLengthM;
        public bool EveryFrame;
        public bool Stills;
        public readonly Detail Detail = new Detail(); public bool HasDetail;
        public string PublisherKey = "";
        public bool Heartbeats;
        public uint HighestId;
        public readonly Repeated<ObjectCount> Copies = new Repeated<ObjectCount>();
        public readonly List<float> Workspace = new List<float>();
        public void Clear()
        {
            Feed = "";
            Objects.Clear();
            NoObjects = default;
            MaxHands = default; HasMaxHands = false;
            HandLengthM = default; HasHandLengthM = false;
            EveryFrame = default;
            Stills = default;
            Detail.Clear(); HasDetail = false;
            PublisherKey = "";
            Heartbeats = default;
            HighestId = default;
            Copies.Clear();
            Workspace.Clear();
        }
        public void WriteTo(ByteBuffer output)
        {
            { output.WriteVarint(10); output.WriteString(Feed); }
            for (var i = 0; i < Objects.Count; i++) { output.WriteVarint(18); output.WriteString(Objects[i]); }
            { output.WriteVarint(24); output.WriteVarint(NoObjects ? 1u : 0u); }
            if (HasMaxHands) { output.WriteVarint(32); output.WriteVarint((ulong)MaxHands); }
            if (HasHandLengthM) { output.WriteVarint(45); output.WriteFloat(HandLengthM); }
            { output.WriteVarint(48); output.WriteVarint(EveryFrame ? 1u : 0u); }
            { output.WriteVarint(56); output.WriteVarint(Stills ? 1u : 0u); }
            if (HasDetail) { output.WriteVarint(66); output.WriteMessage(Detail); }
            { output.WriteVarint(74); output.WriteString(PublisherKey); }
            { output.WriteVarint(80); output.WriteVarint(Heartbeats ? 1u : 0u); }
            { output.WriteVarint(88); output.WriteVarint((ulong)HighestId); }
            for (var i = 0; i < Copies.Count; i++) { output.WriteVarint(98); output.WriteMessage(Copies[i]); }
            for (var i = 0; i < Workspace.Count; i++) { output.WriteVarint(109); output.WriteFloat(Workspace[i]); }
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    case 10: Feed = input.ReadString(); break;
                    case 18: Objects.Add(input.ReadString()); break;
                    case 24: NoObjects = input.ReadVarint() != 0; break;
                    case 32: MaxHands = (uint)input.ReadVarint(); HasMaxHands = true; break;
                    case 45: HandLengthM = input.ReadFloat(); HasHandLengthM = true; break;
                    case 48: EveryFrame = input.ReadVarint() != 0; break;
                    case 56: Stills = input.ReadVarint() != 0; break;
                    case 66: Detail.MergeFrom(input.ReadDelimited()); HasDetail = true; break;
                    case 74: PublisherKey = input.ReadString(); break;
                    case 80: Heartbeats = input.ReadVarint() != 0; break;
                    case 88: HighestId = (uint)input.ReadVarint(); break;
                    case 98: Copies.Add().MergeFrom(input.ReadDelimited()); break;
                    case 109: Workspace.Add(input.ReadFloat()); break;
                    case 106: for (var packed = input.ReadDelimited(); !packed.Done;) Workspace.Add(packed.ReadFloat()); break;
                    default: input.Skip(tag); break;
                }
            }
        }
    }

    public sealed class TrackRequest : IMessage
    {
        public readonly FeedOptions Options = new FeedOptions(); public bool HasOptions;
        public readonly Frame Frame = new Frame(); public bool HasFrame;
        public long ClockOffsetNs; public bool HasClockOffsetNs;
        public uint FramesUnsent;
        public void Clear()
        {
            Options.Clear(); HasOptions = false;
            Frame.Clear(); HasFrame = false;
            ClockOffsetNs = default; HasClockOffsetNs = false;
            FramesUnsent = default;
        }
        public void WriteTo(ByteBuffer output)
        {
            if (HasOptions) { output.WriteVarint(10); output.WriteMessage(Options); }
            if (HasFrame) { output.WriteVarint(18); output.WriteMessage(Frame); }
            if (HasClockOffsetNs) { output.WriteVarint(24); output.WriteVarint((ulong)ClockOffsetNs); }
            { output.WriteVarint(32); output.WriteVarint((ulong)FramesUnsent); }
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    case 10: Options.MergeFrom(input.ReadDelimited()); HasOptions = true; break;
                    case 18: Frame.MergeFrom(input.ReadDelimited()); HasFrame = true; break;
                    case 24: ClockOffsetNs = (long)input.ReadVarint(); HasClockOffsetNs = true; break;
                    case 32: FramesUnsent = (uint)input.ReadVarint(); break;
                    default: input.Skip(tag); break;
                }
            }
        }
    }

    public sealed class SubscribeRequest : IMessage
    {
        public string Feed = "";
        public readonly Detail Detail = new Detail(); public bool HasDetail;
        public uint HighestId;
        public void Clear()
        {
            Feed = "";
            Detail.Clear(); HasDetail = false;
            HighestId = default;
        }
        public void WriteTo(ByteBuffer output)
        {
            { output.WriteVarint(10); output.WriteString(Feed); }
            if (HasDetail) { output.WriteVarint(18); output.WriteMessage(Detail); }
            { output.WriteVarint(24); output.WriteVarint((ulong)HighestId); }
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    case 10: Feed = input.ReadString(); break;
                    case 18: Detail.MergeFrom(input.ReadDelimited()); HasDetail = true; break;
                    case 24: HighestId = (uint)input.ReadVarint(); break;
                    default: input.Skip(tag); break;
                }
            }
        }
    }

    public sealed class ListFeedsRequest : IMessage
    {
        public void Clear()
        {
        }
        public void WriteTo(ByteBuffer output)
        {
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    default: input.Skip(tag); break;
                }
            }
        }
    }

    public sealed class FeedInfo : IMessage
    {
        public string Name = "";
        public bool HasPublisher;
        public uint Subscribers;
        public ulong FramesReceived;
        public ulong FramesDropped;
        public ulong FramesUnsent;
        public bool Stalled;
        public readonly List<string> Notices = new List<string>();
        public float ResultsPerSecond;
        public void Clear()
        {
            Name = "";
            HasPublisher = default;
            Subscribers = default;
            FramesReceived = default;
            FramesDropped = default;
            FramesUnsent = default;
            Stalled = default;
            Notices.Clear();
            ResultsPerSecond = default;
        }
        public void WriteTo(ByteBuffer output)
        {
            { output.WriteVarint(10); output.WriteString(Name); }
            { output.WriteVarint(16); output.WriteVarint(HasPublisher ? 1u : 0u); }
            { output.WriteVarint(24); output.WriteVarint((ulong)Subscribers); }
            { output.WriteVarint(32); output.WriteVarint((ulong)FramesReceived); }
            { output.WriteVarint(40); output.WriteVarint((ulong)FramesDropped); }
            { output.WriteVarint(48); output.WriteVarint((ulong)FramesUnsent); }
            { output.WriteVarint(56); output.WriteVarint(Stalled ? 1u : 0u); }
            for (var i = 0; i < Notices.Count; i++) { output.WriteVarint(66); output.WriteString(Notices[i]); }
            { output.WriteVarint(77); output.WriteFloat(ResultsPerSecond); }
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    case 10: Name = input.ReadString(); break;
                    case 16: HasPublisher = input.ReadVarint() != 0; break;
                    case 24: Subscribers = (uint)input.ReadVarint(); break;
                    case 32: FramesReceived = (ulong)input.ReadVarint(); break;
                    case 40: FramesDropped = (ulong)input.ReadVarint(); break;
                    case 48: FramesUnsent = (ulong)input.ReadVarint(); break;
                    case 56: Stalled = input.ReadVarint() != 0; break;
                    case 66: Notices.Add(input.ReadString()); break;
                    case 77: ResultsPerSecond = input.ReadFloat(); break;
                    default: input.Skip(tag); break;
                }
            }
        }
    }

    public sealed class ListFeedsResponse : IMessage
    {
        public readonly Repeated<FeedInfo> Feeds = new Repeated<FeedInfo>();
        public void Clear()
        {
            Feeds.Clear();
        }
        public void WriteTo(ByteBuffer output)
        {
            for (var i = 0; i < Feeds.Count; i++) { output.WriteVarint(10); output.WriteMessage(Feeds[i]); }
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    case 10: Feeds.Add().MergeFrom(input.ReadDelimited()); break;
                    default: input.Skip(tag); break;
                }
            }
        }
    }

    public sealed class SymmetryAxis : IMessage
    {
        public readonly List<double> Direction = new List<double>();
        public readonly List<double> Point = new List<double>();
        public void Clear()
        {
            Direction.Clear();
            Point.Clear();
        }
        public void WriteTo(ByteBuffer output)
        {
            for (var i = 0; i < Direction.Count; i++) { output.WriteVarint(9); output.WriteDouble(Direction[i]); }
            for (var i = 0; i < Point.Count; i++) { output.WriteVarint(17); output.WriteDouble(Point[i]); }
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    case 9: Direction.Add(input.ReadDouble()); break;
                    case 10: for (var packed = input.ReadDelimited(); !packed.Done;) Direction.Add(packed.ReadDouble()); break;
                    case 17: Point.Add(input.ReadDouble()); break;
                    case 18: for (var packed = input.ReadDelimited(); !packed.Done;) Point.Add(packed.ReadDouble()); break;
                    default: input.Skip(tag); break;
                }
            }
        }
    }

    public sealed class AddObjectRequest : IMessage
    {
        public string Name = "";
        public string Filename = "";
        public readonly ByteBuffer Data = new ByteBuffer();
        public readonly Repeated<CompanionsEntry> Companions = new Repeated<CompanionsEntry>();
        public Units Units;
        public readonly Repeated<Pose> SymmetryTurns = new Repeated<Pose>();
        public readonly Repeated<SymmetryAxis> SymmetryAxes = new Repeated<SymmetryAxis>();
        public double PrintedWidthM;
        public readonly ByteBuffer Trained = new ByteBuffer();
        public void Clear()
        {
            Name = "";
            Filename = "";
            Data.Clear();
            Companions.Clear();
            Units = default;
            SymmetryTurns.Clear();
            SymmetryAxes.Clear();
            PrintedWidthM = default;
            Trained.Clear();
        }
        public void WriteTo(ByteBuffer output)
        {
            { output.WriteVarint(10); output.WriteString(Name); }
            { output.WriteVarint(18); output.WriteString(Filename); }
            { output.WriteVarint(26); output.WriteBytes(Data); }
            for (var i = 0; i < Companions.Count; i++) { output.WriteVarint(34); output.WriteMessage(Companions[i]); }
            { output.WriteVarint(40); output.WriteVarint((ulong)Units); }
            for (var i = 0; i < SymmetryTurns.Count; i++) { output.WriteVarint(50); output.WriteMessage(SymmetryTurns[i]); }
            for (var i = 0; i < SymmetryAxes.Count; i++) { output.WriteVarint(58); output.WriteMessage(SymmetryAxes[i]); }
            { output.WriteVarint(65); output.WriteDouble(PrintedWidthM); }
            { output.WriteVarint(74); output.WriteBytes(Trained); }
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    case 10: Name = input.ReadString(); break;
                    case 18: Filename = input.ReadString(); break;
                    case 26: Data.Set(input.ReadDelimited().Rest); break;
                    case 34: Companions.Add().MergeFrom(input.ReadDelimited()); break;
                    case 40: Units = (Units)input.ReadVarint(); break;
                    case 50: SymmetryTurns.Add().MergeFrom(input.ReadDelimited()); break;
                    case 58: SymmetryAxes.Add().MergeFrom(input.ReadDelimited()); break;
                    case 65: PrintedWidthM = input.ReadDouble(); break;
                    case 74: Trained.Set(input.ReadDelimited().Rest); break;
                    default: input.Skip(tag); break;
                }
            }
        }
    }

    public sealed class CompanionsEntry : IMessage
    {
        public string Key = "";
        public readonly ByteBuffer Value = new ByteBuffer();
        public void Clear()
        {
            Key = "";
            Value.Clear();
        }
        public void WriteTo(ByteBuffer output)
        {
            { output.WriteVarint(10); output.WriteString(Key); }
            { output.WriteVarint(18); output.WriteBytes(Value); }
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    case 10: Key = input.ReadString(); break;
                    case 18: Value.Set(input.ReadDelimited().Rest); break;
                    default: input.Skip(tag); break;
                }
            }
        }
    }

    public sealed class ObjectInfo : IMessage
    {
        public string Name = "";
        public readonly List<float> SizeM = new List<float>();
        public readonly List<float> CentreM = new List<float>();
        public uint Triangles;
        public bool Colored;
        public bool Symmetric;
        public bool FoundInColor;
        public void Clear()
        {
            Name = "";
            SizeM.Clear();
            CentreM.Clear();
            Triangles = default;
            Colored = default;
            Symmetric = default;
            FoundInColor = default;
        }
        public void WriteTo(ByteBuffer output)
        {
            { output.WriteVarint(10); output.WriteString(Name); }
            for (var i = 0; i < SizeM.Count; i++) { output.WriteVarint(21); output.WriteFloat(SizeM[i]); }
            for (var i = 0; i < CentreM.Count; i++) { output.WriteVarint(29); output.WriteFloat(CentreM[i]); }
            { output.WriteVarint(32); output.WriteVarint((ulong)Triangles); }
            { output.WriteVarint(40); output.WriteVarint(Colored ? 1u : 0u); }
            { output.WriteVarint(48); output.WriteVarint(Symmetric ? 1u : 0u); }
            { output.WriteVarint(56); output.WriteVarint(FoundInColor ? 1u : 0u); }
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    case 10: Name = input.ReadString(); break;
                    case 21: SizeM.Add(input.ReadFloat()); break;
                    case 18: for (var packed = input.ReadDelimited(); !packed.Done;) SizeM.Add(packed.ReadFloat()); break;
                    case 29: CentreM.Add(input.ReadFloat()); break;
                    case 26: for (var packed = input.ReadDelimited(); !packed.Done;) CentreM.Add(packed.ReadFloat()); break;
                    case 32: Triangles = (uint)input.ReadVarint(); break;
                    case 40: Colored = input.ReadVarint() != 0; break;
                    case 48: Symmetric = input.ReadVarint() != 0; break;
                    case 56: FoundInColor = input.ReadVarint() != 0; break;
                    default: input.Skip(tag); break;
                }
            }
        }
    }

    public sealed class ListObjectsRequest : IMessage
    {
        public void Clear()
        {
        }
        public void WriteTo(ByteBuffer output)
        {
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    default: input.Skip(tag); break;
                }
            }
        }
    }

    public sealed class ListObjectsResponse : IMessage
    {
        public readonly Repeated<ObjectInfo> Objects = new Repeated<ObjectInfo>();
        public void Clear()
        {
            Objects.Clear();
        }
        public void WriteTo(ByteBuffer output)
        {
            for (var i = 0; i < Objects.Count; i++) { output.WriteVarint(10); output.WriteMessage(Objects[i]); }
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    case 10: Objects.Add().MergeFrom(input.ReadDelimited()); break;
                    default: input.Skip(tag); break;
                }
            }
        }
    }

    public sealed class RemoveObjectRequest : IMessage
    {
        public string Name = "";
        public void Clear()
        {
            Name = "";
        }
        public void WriteTo(ByteBuffer output)
        {
            { output.WriteVarint(10); output.WriteString(Name); }
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    case 10: Name = input.ReadString(); break;
                    default: input.Skip(tag); break;
                }
            }
        }
    }

    public sealed class RemoveObjectResponse : IMessage
    {
        public void Clear()
        {
        }
        public void WriteTo(ByteBuffer output)
        {
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    default: input.Skip(tag); break;
                }
            }
        }
    }

    public sealed class GetTimeRequest : IMessage
    {
        public void Clear()
        {
        }
        public void WriteTo(ByteBuffer output)
        {
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    default: input.Skip(tag); break;
                }
            }
        }
    }

    public sealed class GetTimeResponse : IMessage
    {
        public long ServerTimeNs;
        public void Clear()
        {
            ServerTimeNs = default;
        }
        public void WriteTo(ByteBuffer output)
        {
            { output.WriteVarint(8); output.WriteVarint((ulong)ServerTimeNs); }
        }
        public void MergeFrom(WireReader input)
        {
            while (!input.Done)
            {
                var tag = input.ReadVarint();
                switch (tag)
                {
                    case 8: ServerTimeNs = (long)input.ReadVarint(); break;
                    default: input.Skip(tag); break;
                }
            }
        }
    }
}
