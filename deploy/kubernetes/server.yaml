apiVersion: v1
kind: Namespace
metadata:
  name: posewire
  labels: {pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/warn: restricted}
---
# One library for all replicas: each notices the others' changes within a second.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: library}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 10Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: posewire-replicas}
spec:
  clusterIP: None
  publishNotReadyAddresses: true  # HAProxy's own check is quicker than DNS
  selector: {app: posewire}
  ports: [{name: grpc, port: 50051}, {name: https, port: 8080}]
---
# A StatefulSet only for its stable names, which haproxy.cfg lists.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: posewire}
spec:
  serviceName: posewire-replicas
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: posewire}}
  template:
    metadata: {labels: {app: posewire}}
    spec:
      enableServiceLinks: false  # they would set POSEWIRE_PORT and its like
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: posewire}}}
      containers:
        - name: posewire
          image: posewire
          args: [serve, --config, /credentials/posewire.toml]
          ports: [{name: grpc, containerPort: 50051}, {name: https, containerPort: 8080}]
          resources:
            requests: {cpu: 2, memory: 1536Mi}
            limits: {cpu: 2, memory: 3Gi}
          startupProbe: {httpGet: {path: /healthz, port: https, scheme: HTTPS}, periodSeconds: 2, failureThreshold: 60}
          readinessProbe: {httpGet: {path: /readyz, port: https, scheme: HTTPS}, periodSeconds: 2}
          livenessProbe: {httpGet: {path: /healthz, port: https, scheme: HTTPS}, periodSeconds: 10, timeoutSeconds: 5}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: credentials, mountPath: /credentials, readOnly: true}
            - {name: library, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: credentials, secret: {secretName: posewire-credentials, defaultMode: 0440}}
        - {name: library, persistentVolumeClaim: {claimName: library}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: posewire}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: posewire}
  minReplicas: 2
  maxReplicas: 8  # as many as haproxy.cfg lists
  metrics:
    - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 900}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: posewire}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: posewire}}
