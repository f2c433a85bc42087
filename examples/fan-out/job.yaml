# One agent for each task, as an indexed Job. Untested on a cluster.
# The volume holds tasks/N/prompt.txt and tasks/N/project/ for each index N.
# A pod that is retried finds its session there, and does only what is left.
apiVersion: batch/v1
kind: Job
metadata:
  name: tau-tasks
spec:
  completionMode: Indexed
  completions: 100
  parallelism: 20
  backoffLimitPerIndex: 3
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false # the model can run any command in the pod
      containers:
        - name: tau
          image: your-image-with-tau-and-your-build-tools
          command: [tau, -p, --once, --verbose]
          args:
            - "@/data/tasks/$(JOB_INDEX)/prompt.txt"
            - --cwd=/data/tasks/$(JOB_INDEX)/project
            - --session-id=task-$(JOB_INDEX)
            - --session-dir=/data/sessions
            - --max-total-cost=2 # over all tries
            - --timeout=30m
          env:
            - name: JOB_INDEX
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            - name: ANTHROPIC_API_KEY
              valueFrom:
                secretKeyRef: {name: tau-keys, key: anthropic}
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: tau-tasks} # ReadWriteMany, with working flock
