;;;; sbcl --script sb-cover.lisp WORKLOAD: runs the workload with coverage marks.

(require :sb-cover)
(declaim (optimize sb-cover:store-coverage-data))

(let ((fasl (format nil "~A/opcost-sb-cover-~D.fasl"
                    (or (sb-ext:posix-getenv "TMPDIR") "/tmp") (sb-unix:unix-getpid))))
  (unwind-protect (load (compile-file (second sb-ext:*posix-argv*) :output-file fasl :verbose nil))
    (delete-file fasl)))
