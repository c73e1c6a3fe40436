;;;; Gives ASDF a FASL cache of opcost's own, and keeps building out of the program's counts.

(in-package "OPCOST-HOOKS")

(defun native-directory (pathname)
  (sb-ext:native-namestring (make-pathname :name nil :type nil :version nil :defaults pathname)))

(defun starts-with-p (prefix string)
  (eql (mismatch prefix string) (length prefix)))

(defparameter *fasl-folder* (concatenate 'string (native-directory *load-truename*) "fasl"))

(defun translate-privately (translate path)
  "Sends to opcost's folder all FASLs, and whatever else ASDF would put in the user's cache.
Each goes under its usual name, so that builds which the user keeps apart stay apart."
  (let ((usual (funcall translate path)))
    (cond ((not (and (typep usual '(and pathname (not logical-pathname)))
                     (eq (first (pathname-directory usual)) :absolute)
                     (not (wild-pathname-p usual))))
           usual)
          ((starts-with-p *fasl-folder* (native-directory (translate-logical-pathname path))) (pathname path))
          ((or (equal (pathname-type usual) sb-fasl:*fasl-file-type*) (not (equal usual (pathname path))))
           (sb-ext:parse-native-namestring (concatenate 'string *fasl-folder* (sb-ext:native-namestring usual))))
          (t usual))))

(defvar *performing-program* nil)

(defun perform-apart (perform operation component)
  "Building is compile time. Testing, and an operation of the user's own, are the program."
  (let* ((name (type-of operation))
         (*performing-program* (not (and (symbol-package name)
                                         (starts-with-p "ASDF/" (package-name (symbol-package name)))
                                         (string/= name "TEST-OP")))))
    (call-compiling (not *performing-program*)
                    (lambda ()
                      (if (string= name "COMPILE-OP")
                          ;; ASDF names its temporary files by the program's random numbers.
                          (let ((*random-state* (make-random-state))) (funcall perform operation component))
                          (funcall perform operation component))))))

(defun plan-apart (call-with-session &rest arguments)
  "Planning dispatches through code that CLOS compiles, and does more of it when the cache is cold.
PERFORM enters the session too, on its way to the user's method."
  (if *performing-program*
      (apply call-with-session arguments)
      (apply #'call-as-compile-time call-with-session arguments)))

(defparameter *asdf-hooks*
  '(("ASDF/OUTPUT-TRANSLATIONS" "APPLY-OUTPUT-TRANSLATIONS" translate-privately)
    ("ASDF/SESSION" "CALL-WITH-ASDF-SESSION" plan-apart)
    ("ASDF/OPERATE" "OPERATE" call-as-compile-time)
    ("ASDF/ACTION" "PERFORM" perform-apart)
    ("UIOP/LISP-BUILD" "LOAD*" call-as-program)))

(defun asdf-hooks ()
  "The hooks for as much of ASDF as is loaded. It can be loaded, and upgraded, at any time."
  (loop for (package name hook) in *asdf-hooks*
        for symbol = (and (find-package package) (find-symbol name package))
        when (and symbol (fboundp symbol)) collect (cons symbol hook)))
