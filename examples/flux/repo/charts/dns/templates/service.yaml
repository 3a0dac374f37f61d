apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  ports:
  - name: metrics
    port: {{ .Values.metricsPort }}
    protocol: TCP
