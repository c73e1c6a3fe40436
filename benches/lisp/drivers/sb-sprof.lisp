;;;; sbcl --script sb-sprof.lisp WORKLOAD: runs the workload with all threads sampled, and makes the report.

(require :sb-sprof)

(sb-sprof:with-profiling (:threads :all :max-samples 100000)
  (load (second sb-ext:*posix-argv*)))
(sb-sprof:report :type :flat :stream (make-broadcast-stream))
