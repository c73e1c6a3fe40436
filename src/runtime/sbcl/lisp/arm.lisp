;;;; Arms probes as their code is loaded, and counts the traps and interrupts that stop that code.

(in-package "OPCOST-HOOKS")

(defun code-probes (code)
  "The constant that describes the probes in CODE, less its tag."
  (loop for index from (1- (sb-kernel:code-header-words code)) downto sb-vm:code-constants-offset
        for constant = (sb-kernel:code-header-ref code index)
        when (and (consp constant) (eql (first constant) +probe-tag+))
          return (rest constant)))

(defun write-code (code offset octets &rest words)
  (sb-sys:with-pinned-objects (code)
    (let ((instructions (sb-kernel:code-instructions code)))
      (dolist (octet octets)
        (setf (sb-sys:sap-ref-8 instructions offset) octet)
        (incf offset))
      (dolist (word words)
        (setf (sb-sys:sap-ref-32 instructions offset) word)
        (incf offset 4)))))

(defvar *logged-features* nil)

(defun arm (code)
  "Arms the probes in CODE, if it has any, and describes them to the host."
  (destructuring-bind (&optional description counters marks &rest stops) (code-probes code)
    (declare (ignore stops))
    (let* ((sites (or (loop for index from 1 below (length marks) by 2 maximize (aref marks index)) 0))
           (base (and description (reserve-counters (max 1 (+ (length counters) sites))))))
      (when base
        ;; The host needs them to find its way among the forms of a source file.
        (unless (equal *features* *logged-features*)
          (log-record :features (map 'vector #'string (setf *logged-features* (copy-list *features*)))))
        (log-record :unit base (length counters) sites description)
        (flet ((counter (index) (+ base (* index +counter-bytes+))))
          (loop for offset across counters
                for index from 0
                ;; inc qword gs:[counter]
                do (write-code code offset '(#x65 #x48 #xFF #x04 #x25) (counter index)))
          (loop for index below (length marks) by 2
                for running = (aref marks (1+ index))
                ;; mov dword gs:[running], counter
                do (write-code code (aref marks index) '(#x65 #xC7 #x04 #x25) +running-offset+
                               (if (zerop running) 0 (counter (+ (length counters) running -1))))))
        t))))

(defun disarm (code)
  (let ((probes (code-probes code)))
    (destructuring-bind (counters marks &rest stops) (rest probes)
      (declare (ignore stops))
      (loop for offset across counters do (write-code code offset *counter-nop*))
      (loop for index below (length marks) by 2 do (write-code code (aref marks index) *mark-nop*)))
    (setf (cdddr probes) nil)))

;;;; Stops

(defun stop-counter (context)
  "The counter of stops at the place where CONTEXT was interrupted, if that is in armed code."
  (let* ((pc (sb-vm:context-pc context))
         (code (sb-di::code-header-from-pc pc))
         (probes (and code (code-probes code)))
         (counters (second probes)))
    (when (plusp (length counters))
      (sb-sys:with-pinned-objects (code)
        (let* ((instructions (sb-kernel:code-instructions code))
               ;; Armed, the first counter's operand identifies the unit. As a NOP, it is 0.
               (unit (sb-sys:sap-ref-32 instructions (+ (aref counters 0) 5)))
               (place (cons unit (sb-sys:sap- pc instructions))))
          (or (cdr (assoc place (cdddr probes) :test #'equal))
              (let ((counter (and (plusp unit) (reserve-counters 1))))
                (when counter
                  (log-record :stop counter unit (cdr place))
                  (push (cons place counter) (cdddr probes)))
                counter)))))))

(defvar *stopped-contexts* 0 "How many of this thread's interrupt contexts count as stopped.")

(defun call-as-stop (handler &rest arguments)
  "Counts the interrupted code as stopped, unless and until HANDLER returns to it."
  (let* ((contexts sb-kernel:*free-interrupt-context-index*)
         (counter (and (> contexts *stopped-contexts*)
                       (stop-counter (sb-di::nth-interrupt-context (1- contexts)))))
         (*stopped-contexts* contexts))
    (when counter (add-to-counter counter 1))
    (multiple-value-prog1 (apply handler arguments)
      (when counter (add-to-counter counter -1)))))
