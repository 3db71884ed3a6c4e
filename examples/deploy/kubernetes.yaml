# Nodes on a PostgreSQL of yours. docs/install.md says how to start them.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: maskgate
spec:
  replicas: 2
  selector:
    matchLabels: {app: maskgate}
  template:
    metadata:
      labels: {app: maskgate}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: maskgate
          image: maskgate
          envFrom:
            - secretRef: {name: maskgate}
          ports:
            - {name: proxy, containerPort: 8780}
            - {name: admin, containerPort: 8781}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            # It asks the database, and answers within 5 seconds.
            timeoutSeconds: 6
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: config, mountPath: /etc/maskgate, readOnly: true}
            - {name: state, mountPath: /var/lib/maskgate}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: maskgate}}
        - {name: state, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: maskgate
spec:
  selector: {app: maskgate}
  ports:
    - {name: proxy, port: 8780}
    - {name: admin, port: 8781}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: maskgate
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: maskgate}
---
# Agents can reach nothing but the gateway and DNS, so a client that ignores its proxy setting fails.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: agents-only-through-maskgate
spec:
  podSelector:
    matchLabels: {maskgate: agent}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {app: maskgate}
      ports: [{port: 8780}]
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
