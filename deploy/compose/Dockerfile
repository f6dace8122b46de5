# compose.sh lays out both folders: root holds hepor, a shell and a few tools, and volumes the empty mount points.
FROM scratch
COPY root/ /
COPY --chown=1000:1000 volumes/ /
USER 1000:1000
ENV PATH=/bin HOME=/tmp
ENTRYPOINT ["/bin/hepor"]
