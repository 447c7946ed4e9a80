# Three replicas and two proxies: kubectl apply -k docker. docs/kubernetes.md makes their secrets.
# This file is here because a kustomization cannot reach above itself for haproxy.cfg.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: wary
resources:
  - kubernetes/replicas.yaml
  - kubernetes/proxies.yaml
configMapGenerator:
  - name: wary-proxy
    files: [haproxy.cfg, kubernetes/pod.cfg]
# Name the images that you pushed.
images:
  - {name: wary, newName: wary, newTag: latest}
  - {name: wary-proxy, newName: wary-proxy, newTag: latest}
