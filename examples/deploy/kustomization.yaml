apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [kubernetes.yaml]
# Its name has a hash, so a change to the file restarts the nodes.
configMapGenerator:
  - name: maskgate
    files: [maskgate.toml]
images:
  - name: maskgate
    newName: registry.example/maskgate
    newTag: 0.1.0
