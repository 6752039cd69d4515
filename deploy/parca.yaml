# Parca keeps each host's heap profile over time. Merge this into its configuration.
object_storage:
  bucket:
    type: FILESYSTEM
    config:
      directory: ./data

scrape_configs:
  - job_name: memwatch
    scrape_interval: 60s
    static_configs:
      - targets: ["127.0.0.1:9847"]
    authorization:
      credentials_file: /etc/parca/memwatch-token
    profiling_config:
      pprof_config:
        memory: {enabled: true, path: /debug/pprof/allocs}
        block: {enabled: false}
        goroutine: {enabled: false}
        mutex: {enabled: false}
        process_cpu: {enabled: false}
