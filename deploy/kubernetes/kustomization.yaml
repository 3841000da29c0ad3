apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: posewire
resources: [server.yaml, proxy.yaml]
configMapGenerator:
  - name: haproxy
    files: [haproxy.cfg]
images:
  - name: posewire
    newName: posewire  # where you pushed the image
    newTag: 0.2.0
