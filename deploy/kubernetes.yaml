# A rankwire job as a Kubernetes indexed Job: one pod, with one GPU, per rank.
#
#   kubectl create secret generic rankwire --from-literal=secret="$(head -c 32 /dev/urandom | base64)"
#   kubectl apply -f deploy/kubernetes.yaml
#
# Replace IMAGE with an image that has rankwire and your program in its PATH.
# The meeting point can stay up and serve any number of jobs. Both pods meet the
# "restricted" Pod Security Standard.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rankwire
spec:
  replicas: 1
  strategy:
    type: Recreate # two servers would split a job's ranks between them
  selector:
    matchLabels: {app: rankwire}
  template:
    metadata:
      labels: {app: rankwire}
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: serve
          image: IMAGE
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          command: [rankwire, serve, --listen, ":4222"]
          ports:
            - containerPort: 4222
          env:
            - name: RANKWIRE_SECRET
              valueFrom:
                secretKeyRef: {name: rankwire, key: secret}
---
apiVersion: v1
kind: Service
metadata:
  name: rankwire
spec:
  selector: {app: rankwire}
  ports:
    - port: 4222
---
apiVersion: batch/v1
kind: Job
metadata:
  name: solver
spec:
  completionMode: Indexed
  completions: 4 # the same number in all three places
  parallelism: 4
  backoffLimit: 0 # a rank cannot rejoin a running job
  template:
    spec:
      restartPolicy: Never
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: rank
          image: IMAGE
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          command: [solver]
          resources:
            limits:
              nvidia.com/gpu: 1 # remove this for a job on CPUs
          volumeMounts:
            - {name: shm, mountPath: /dev/shm}
          env:
            - name: RANKWIRE_SIZE
              value: "4"
            - name: RANKWIRE_NATS
              value: rankwire://rankwire:4222
            - name: RANKWIRE_JOB
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['batch.kubernetes.io/controller-uid']
            - name: RANKWIRE_SECRET
              valueFrom:
                secretKeyRef: {name: rankwire, key: secret}
      volumes:
        - name: shm # NCCL needs more than a container's default of 64 MiB
          emptyDir: {medium: Memory}
