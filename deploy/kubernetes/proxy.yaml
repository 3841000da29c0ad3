# One proxy, because two would need to share their stick table. When it restarts, every client of a feed
# reconnects together, so none is split.
apiVersion: apps/v1
kind: Deployment
metadata: {name: haproxy}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector: {matchLabels: {app: haproxy}}
  template:
    metadata: {labels: {app: haproxy}}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: haproxy
          image: haproxy:3.0
          ports: [{name: grpc, containerPort: 50051}, {name: https, containerPort: 8080}]
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 2Gi}
          readinessProbe: {tcpSocket: {port: grpc}, periodSeconds: 2}
          livenessProbe: {tcpSocket: {port: grpc}, periodSeconds: 10}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /usr/local/etc/haproxy, readOnly: true}
            - {name: credentials, mountPath: /credentials, readOnly: true}
      volumes:
        - {name: config, configMap: {name: haproxy}}
        - name: credentials
          secret:
            secretName: posewire-credentials
            defaultMode: 0440
            items: [{key: cert.pem, path: cert.pem}, {key: key.pem, path: cert.pem.key}]
---
apiVersion: v1
kind: Service
metadata: {name: posewire}
spec:
  type: LoadBalancer
  selector: {app: haproxy}
  ports: [{name: grpc, port: 50051}, {name: https, port: 8080}]
