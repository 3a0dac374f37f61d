apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: dns
spec:
  interval: 10m
  chart:
    spec:
      chart: ./charts/dns
      sourceRef: {kind: GitRepository, name: flux-system}
  values:
    metricsPort: 9153
  postRenderers:
  - kustomize:
      patches:
      - patch: |
          apiVersion: v1
          kind: Service
          metadata:
            name: dns
          spec:
            ports:
            - port: 9153
              targetPort: 8080
