;;;; Calls into the agent, and the records that the host reads.

(in-package "OPCOST-HOOKS")

(defvar *attached* t
  "False in a saved core. Its agent is gone, yet the program may have kept a hooked function, such as #'GC.")

(defmacro agent (name result &rest types-and-values)
  "Calls the agent by address: a linkage-table entry would outlive it in a saved core.
The agent takes locks, so the thread must not be stopped or interrupted in there."
  (loop for (type value) on types-and-values by #'cddr
        collect type into types
        collect value into values
        finally (return
                  `(when *attached*
                     (sb-sys:without-gcing
                       (sb-alien:alien-funcall
                        (sb-alien:sap-alien
                         (load-time-value (sb-sys:int-sap (sb-sys:find-dynamic-foreign-symbol-address ,name)))
                         (function ,result ,@types))
                        ,@values))))))

(defun mark-incomplete (control &rest arguments)
  (let ((reason (with-standard-io-syntax
                  (let ((*print-readably* nil))
                    (substitute #\Space #\Newline (format nil "~?" control arguments))))))
    (agent "opcost_incomplete" sb-alien:void (sb-alien:c-string :external-format :utf-8) reason)))

(defun reserve-counters (count)
  "The GS offset of the first of COUNT new counters, or NIL. The host hears of that."
  (let ((base (agent "opcost_counters" (sb-alien:unsigned 32) (sb-alien:unsigned 32) (* count (/ +counter-bytes+ 8)))))
    (and base (plusp base) base)))

(defun add-to-counter (counter amount)
  (agent "opcost_sbcl_add" sb-alien:void (sb-alien:unsigned 32) counter (sb-alien:signed 64) amount))

(defvar *compiling* nil)

(defun call-compiling (compiling function)
  "Calls FUNCTION with this thread counting in the counters' twins if COMPILING, and else in the counters."
  (flet ((switch (on) (agent "opcost_sbcl_compiling" sb-alien:void sb-alien:int (if on 1 0))))
    (if (eq (not compiling) (not *compiling*))
        (funcall function)
        (let ((*compiling* compiling))
          (unwind-protect (progn (switch compiling) (funcall function))
            (switch (not compiling)))))))

(defun call-as-compile-time (function &rest arguments)
  (call-compiling t (lambda () (apply function arguments))))

(defun call-as-program (function &rest arguments)
  (call-compiling nil (lambda () (apply function arguments))))

;;;; Records are in the format of the postcard crate. record.rs has their layout.

(defun encode (value)
  "A list is a struct, and a vector is a sequence."
  (let ((out (make-array 256 :element-type '(unsigned-byte 8) :adjustable t :fill-pointer 0)))
    (labels ((put (value)
               (etypecase value
                 (sb-ext:word
                  (loop while (>= value #x80)
                        do (vector-push-extend (logior #x80 (logand value #x7F)) out)
                           (setf value (ash value -7)))
                  (vector-push-extend value out))
                 (list (mapc #'put value))
                 (string
                  (put (sb-ext:string-to-octets
                        (substitute-if #\? (lambda (char) (<= #xD800 (char-code char) #xDFFF)) value)
                        :external-format :utf-8)))
                 ((vector (unsigned-byte 8))
                  (put (length value))
                  (loop for octet across value do (vector-push-extend octet out)))
                 (vector
                  (put (length value))
                  (map nil #'put value)))))
      (put value))
    (coerce out '(simple-array (unsigned-byte 8) (*)))))

(defun log-record (kind &rest fields)
  (let ((octets (encode (cons (position kind '(:start :features :unit :stop :precompiled)) fields))))
    (sb-sys:with-pinned-objects (octets)
      (agent "opcost_log" sb-alien:void (sb-alien:unsigned 32) +log-kind+
             sb-sys:system-area-pointer (sb-sys:vector-sap octets) sb-alien:size-t (length octets)))))
