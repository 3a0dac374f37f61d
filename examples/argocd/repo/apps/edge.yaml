apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: edge
spec:
  project: default
  destination: {name: in-cluster, namespace: edge}
  source:
    repoURL: https://example.com/team/repo.git
    path: charts/edge
    helm:
      valuesObject:
        http3: false
