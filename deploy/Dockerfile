# Every role and the NATS server, with no base image. deploy/build.sh makes the context.
FROM scratch

# busybox has the shell and tools of the provider `local`, and wget for health checks.
COPY busybox /bin/busybox
RUN ["/bin/busybox", "--install", "-s", "/bin"]
RUN mkdir -p /etc /tmp /var/lib/sandclock \
 && chmod 1777 /tmp \
 && chown 65532:65532 /var/lib/sandclock \
 && echo 'sandclock:x:65532:65532::/var/lib/sandclock:/bin/false' >/etc/passwd \
 && echo 'sandclock:x:65532:' >/etc/group

COPY ca-certificates.crt /etc/ssl/certs/
COPY nats/ /etc/sandclock/nats/
COPY bin/ /usr/local/bin/

USER 65532:65532
WORKDIR /var/lib/sandclock
CMD ["sandclock", "--help"]
