;;;; Puts probes into code as it is compiled.
;;;;
;;;; A probe is a NOP until it is armed, so a FASL or a saved core runs without opcost.
;;;; What arming needs travels in one of the code's constants:
;;;;   (+PROBE-TAG+ DESCRIPTION COUNTER-OFFSETS MARKS . STOPS)

(in-package "OPCOST-HOOKS")

(defparameter *counter-nop* '(#x66 #x0F #x1F #x84 0 0 0 0 0))
(defparameter *mark-nop* '(#x66 #x0F #x1F #x44 0 0 #x66 #x0F #x1F #x44 0 0))

;;; lea rsp, [rsp-128]; push rax; lahf; seto al
(defparameter *save-flags* '(#x48 #x8D #x64 #x24 #x80 #x50 #x9F #x0F #x90 #xC0))
;;; add al, 127; sahf; pop rax; lea rsp, [rsp+128]
(defparameter *restore-flags* '(#x04 #x7F #x9E #x58 #x48 #x8D #xA4 #x24 #x80 0 0 0))

(defun bytes (octets)
  (cons 'sb-assem:.byte octets))

(defun offsets (list)
  (map '(simple-array (unsigned-byte 32) (*))
       (lambda (item) (if (integerp item) item (sb-assem:label-position item)))
       list))

(defun probed-code (sites flags-live-p)
  "The items of SITES with probes among them. Also the label of each counter, and for each mark
its label and what it says is running: 0 for nothing counted, or else 1 + a site's index."
  (let ((items nil) (counters nil) (marks nil))
    (labels ((put (item) (push item items))
             (put-probe (nop)
               (prog1 (first (put (sb-assem:gen-label))) (put (bytes nop))))
             (put-mark (running)
               (when +detail+ (setf marks (list* (put-probe *mark-nop*) running marks))))
             (put-counter (run)
               (let ((save (funcall flags-live-p run)))
                 (when save (put (bytes *save-flags*)))
                 (push (cons run (put-probe *counter-nop*)) counters)
                 (when save (put (bytes *restore-flags*))))))
      (loop for site across sites
            for run = (site-run site)
            do (mapc #'put (site-header site))
               (put (site-start site))
               (when (and run (run-counter run) (eq site (first (run-sites run))))
                 (put-counter run))
               (when (plusp (site-bytes site))
                 (put-mark (1+ (site-index site))))
               (dolist (item (site-body site))
                 (when (and (mnemonic-in item ret) (string/= (site-name site) "KNOWN-RETURN"))
                   (put-mark 0))
                 (put item))))
    (values (nreverse items) (sort counters #'< :key (lambda (entry) (run-counter (car entry)))) marks)))

(defun labelled-elsewhere (sites items)
  "ITEMS, with a label where each site's part of them starts."
  (let ((starts (make-hash-table :test 'eq)))
    (loop for site across sites
          when (site-elsewhere site)
            do (setf (gethash (first (site-elsewhere site)) starts) (site-elsewhere-start site)))
    (loop for item in items
          when (gethash item starts) collect it
          collect item)))

(defun add-probes (component asmstream segment)
  "Rewrites ASMSTREAM. Returns a function that gives the probes' constant once that has been assembled."
  (let* ((data (section-items (sb-assem:asmstream-data-section asmstream)))
         (code (section-items (sb-assem:asmstream-code-section asmstream)))
         (elsewhere (section-items (sb-assem:asmstream-elsewhere-section asmstream)))
         (sites (divide-listing component code elsewhere))
         (labels (label-table sites)))
    (link-sites sites labels (addressed-labels (append data code elsewhere) sites labels))
    (measure-sites sites data elsewhere segment)
    (let ((runs (group-runs sites)))
      (estimate-heat runs)
      (flet ((flags-live-p (run) (flags-live-p (first (run-sites run)) sites labels)))
        (multiple-value-bind (steps variables)
            (place-counters runs (lambda (run) (* (run-heat run) (if (flags-live-p run) 8 1))))
          (multiple-value-bind (items counters marks) (probed-code sites #'flags-live-p)
            (items-section items (sb-assem:asmstream-code-section asmstream))
            (items-section (labelled-elsewhere sites elsewhere) (sb-assem:asmstream-elsewhere-section asmstream))
            (lambda ()
              (list (encode (list (describe-sites sites)
                                  (length runs)
                                  (map 'vector
                                       (lambda (entry)
                                         (list (run-index (car entry)) (sb-assem:label-position (cdr entry))))
                                       counters)
                                  variables
                                  steps))
                    (offsets (mapcar #'cdr counters))
                    (offsets marks)))))))))

(defvar *component* nil "The component being given probes, and its constant.")

(defun api-code-p ()
  "Whether this is the program's own copy of opcost.lisp, which is not counted."
  (eq *package* (find-package "OPCOST")))

(defun generate-probed-code (generate component)
  (if (api-code-p)
      (let ((*component* nil)) (funcall generate component))
      (let ((constant (list +probe-tag+)))
        (vector-push-extend (sb-c::make-constant constant sb-kernel:*universal-type*)
                            (sb-c::ir2-component-constants (sb-c::component-info component)))
        (let ((*component* (cons component constant))
              (*owners* (make-hash-table :test 'eq)))
          (funcall generate component)))))

(defmacro or-else-incomplete (&body body)
  "A fault in the hooks must cost the profile, not the program."
  `(handler-case (sb-int:with-float-traps-masked (:overflow :underflow :inexact :invalid :divide-by-zero)
                   ,@body)
     (error (condition)
       (mark-incomplete "Some code could not be counted on this SBCL (~A). Please report it" condition)
       nil)))

(defun assemble-probed-sections (assemble asmstream entries segment)
  (destructuring-bind (&optional component . constant) *component*
    (let ((finish (and component (or-else-incomplete (add-probes component asmstream segment)))))
      (multiple-value-prog1 (funcall assemble asmstream entries segment)
        (when finish
          (setf (rest constant) (or-else-incomplete (funcall finish))))))))
