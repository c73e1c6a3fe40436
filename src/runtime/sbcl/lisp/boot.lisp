;;;; Loads the hooks, and compiles them first on a build that has not been seen before.
;;;;
;;;; This file and agent.lisp use only SBCL's exported interfaces, so that they can refuse any build.

(in-package "OPCOST-HOOKS")

(defun compile-strictly (source fasl)
  "Compiles in silence. A warning means that a function or a variable is not what the hooks expect."
  (let ((partial (make-pathname :name (format nil "partial-~36R" (random (expt 36 12) (make-random-state t)))
                                :defaults fasl))
        (*standard-output* (make-broadcast-stream))
        (*error-output* (make-broadcast-stream))
        (fault nil))
    (unwind-protect
         (progn
           (handler-bind (((or error warning sb-c:compiler-error)
                            (lambda (condition)
                              (unless (or fault (typep condition 'sb-kernel:redefinition-warning))
                                (setf fault condition)))))
             (with-compilation-unit (:override t :policy '(optimize (speed 1) (safety 1) (debug 0)))
               (compile-file source :output-file partial :external-format :utf-8)))
           (when fault (error "~A" fault))
           (rename-file partial fasl))
      (when (probe-file partial) (delete-file partial)))))

(defun boot (folder)
  (flet ((fasl (name)
           (let ((fasl (make-pathname :name name :type "fasl" :defaults folder)))
             (unless (probe-file fasl)
               (compile-strictly (make-pathname :type "lisp" :defaults fasl) fasl))
             fasl)))
    (handler-case
        (with-standard-io-syntax
          (let ((*print-readably* nil)
                (*gensym-counter* 0))
            (when (member :gs-seg (symbol-value (find-symbol "+INTERNAL-FEATURES+" "SB-IMPL")))
              (error "it uses the GS register itself"))
            (load (fasl "hooks") :verbose nil :print nil)
            (fasl "boot")
            (funcall (find-symbol "INSTALL" "OPCOST-HOOKS"))))
      (error (condition)
        (mark-incomplete "SBCL ~A ran uncounted: its internals are not those that opcost knows (~A). ~
                          Use an SBCL from 2.2.9 to 2.6.5"
                         (lisp-implementation-version) condition)))))

(boot *load-truename*)
