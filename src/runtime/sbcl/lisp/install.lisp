;;;; The hooks into SBCL, and their removal before a core is saved.

(in-package "OPCOST-HOOKS")

(defun add-hooks (hooks)
  (loop for (name . hook) in hooks
        unless (sb-int:encapsulated-p name :opcost)
          do (sb-int:encapsulate name :opcost (fdefinition hook))))

;;;; New code

(defvar *armed* (list nil) "Its CAR lists weak pointers to the armed code.")

(defun arm-and-keep (code)
  (when (arm code)
    (sb-ext:atomic-push (sb-ext:make-weak-pointer code) (car *armed*))))

(defvar *last-precompiled* nil)

(defun note-precompiled (fasl)
  "Tells the host of a FASL that has no probes, unless it is part of SBCL."
  (unless (eq fasl (shiftf *last-precompiled* fasl))
    (let ((home (ignore-errors (truename (sb-int:sbcl-homedir-pathname))))
          (name (sb-ext:native-namestring fasl)))
      (unless (and home (starts-with-p (native-directory home) name))
        (log-record :precompiled name)))))

(defun arm-new-code (log code reason)
  (or-else-incomplete
    (add-hooks (asdf-hooks))
    (cond ((code-probes code) (arm-and-keep code))
          ((api-code-p))
          ((string/= reason "load") (error "the compiler went round the hooks"))
          (*load-truename* (note-precompiled *load-truename*))))
  (funcall log code reason))

;;;; GC time

(defvar *gc-counter* nil)
(defvar *gc-time* (list 0) "Its CAR is the part of SBCL's own total that has been counted.")

(defun count-gc-time (function &rest arguments)
  (multiple-value-prog1 (apply function arguments)
    (let ((counted (car *gc-time*))
          (total sb-ext:*gc-run-time*))
      (when (eql counted (sb-ext:compare-and-swap (car *gc-time*) counted total))
        (add-to-counter *gc-counter* (* (- total counted) (floor 1000000000 internal-time-units-per-second)))))))

;;;; All the hooks

(defun compile-time-expander (valid-hook &rest arguments)
  (let ((hook (apply valid-hook arguments)))
    (if *compiling*
        hook
        (lambda (&rest arguments) (apply #'call-as-compile-time hook arguments)))))

(defun save-without-hooks (deinit)
  "DEINIT is the last step that can refuse a save, and it leaves only this thread running."
  (multiple-value-prog1 (funcall deinit) (uninstall)))

(defun reinstall-if-save-fails (save &rest arguments)
  (unwind-protect (apply save arguments)
    (unless (sb-int:encapsulated-p 'sb-ext:save-lisp-and-die :opcost) (install))))

(defparameter *hooks*
  '((sb-assem:emit . note-owners)
    (sb-c::generate-code . generate-probed-code)
    (sb-assem:assemble-sections . assemble-probed-sections)
    (sb-fasl::possibly-log-new-code . arm-new-code)
    (sb-kernel:internal-error . call-as-stop)
    (sb-sys:invoke-interruption . call-as-stop)
    (compile-file . call-as-compile-time)
    (sb-c::compile-component . call-as-compile-time)
    (sb-kernel:valid-macroexpand-hook . compile-time-expander)
    (sb-kernel::post-gc . count-gc-time)
    (sb-ext:gc . count-gc-time)
    (sb-impl::deinit . save-without-hooks)
    (sb-ext:save-lisp-and-die . reinstall-if-save-fails)))

(defun install ()
  (loop for (name) in *hooks* unless (fboundp name) do (error "it has no ~A" name))
  (setf *attached* t
        *gc-counter* (reserve-counters 1)
        (car *gc-time*) sb-ext:*gc-run-time*)
  (when *gc-counter*
    (log-record :start (lisp-implementation-version) *gc-counter*)
    (add-hooks (append *hooks* (asdf-hooks)))
    ;; A core that was saved under opcost keeps a list of its code with probes.
    (dolist (pointer (shiftf (get :opcost :disarmed) nil))
      (let ((code (sb-ext:weak-pointer-value pointer)))
        (when code (arm-and-keep code))))))

(defun uninstall ()
  (setf *attached* nil)
  (loop for (name) in (append *hooks* (asdf-hooks)) do (sb-int:unencapsulate name :opcost))
  (dolist (pointer (shiftf (car *armed*) nil))
    (let ((code (sb-ext:weak-pointer-value pointer)))
      (when code
        (disarm code)
        (push pointer (get :opcost :disarmed)))))
  (when (find-package "OPCOST-HOOKS") (delete-package "OPCOST-HOOKS")))
